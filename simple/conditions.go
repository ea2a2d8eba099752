package simple

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/suggest"
)

// The grammar, in which every operator has spaces round it:
//
//	block      = "${" ternary "}"
//	ternary    = logical [ "?" ternary ":" ternary ]
//	logical    = comparison { ( "&&" | "||" ) comparison }
//	comparison = "!" primary | operand [ operator operand ]
//	operand    = primary { "?:" primary }
//	primary    = block | quoted | number | "true" | "false" | "null" | function
//
// A predicate is a logical. A function stands without braces only inside a block.

func (p *parser) predicate() term {
	p.skipSpaces()
	result := p.logical()
	end := p.at
	if p.skipSpaces(); !p.done() {
		return p.failAtOperator(end, false)
	}
	return result
}

func (p *parser) ternary() term {
	first := p.logical()
	start := p.at
	if !p.acceptSpaced("?") {
		return first
	}
	wantedColon := p.wantColon
	p.wantColon = true
	yes := p.nested(start, p.ternary)
	p.wantColon = wantedColon
	if !p.acceptSpaced(":") {
		return p.fail(p.at, "expected \" : \", as in ${header.n > 0 ? 'yes' : 'no'}")
	}
	no := p.nested(start, p.ternary)

	test := first.asPredicate()
	return computed(func(ex *caravan.Exchange) (any, error) {
		holds, err := test(ex)
		switch {
		case err != nil:
			return nil, err
		case holds:
			return yes.evaluate(ex)
		}
		return no.evaluate(ex)
	})
}

// logical gives && and || equal precedence, from left to right, as Camel does.
func (p *parser) logical() term {
	type link struct {
		decidedBy bool // the result so far that makes test needless
		test      caravan.Predicate
	}
	first := p.comparison()
	var links []link
	for word, next := p.spacedWord(); word == "&&" || word == "||"; word, next = p.spacedWord() {
		p.at = next
		links = append(links, link{word == "||", p.comparison().asPredicate()})
	}
	if len(links) == 0 {
		return first
	}

	start := first.asPredicate()
	return condition(func(ex *caravan.Exchange) (bool, error) {
		holds, err := start(ex)
		for _, link := range links {
			if err == nil && holds != link.decidedBy {
				holds, err = link.test(ex)
			}
		}
		return holds, err
	})
}

func (p *parser) comparison() term {
	if start := p.at; p.accept("!") {
		negation := negated(p.primary().asPredicate())
		if word, _ := p.spacedWord(); operatorNamed(word) != nil {
			return p.fail(start, "! negates one function, not a comparison; negate the operator, as in != or !contains")
		}
		return condition(negation)
	}

	left := p.fallbacks(p.primary())
	name, next := p.spacedWord()
	operator := operatorNamed(name)
	if operator == nil {
		return left
	}
	p.at = next
	test, err := operator(left, p.rightOperand(strings.TrimPrefix(name, "!")))
	if err != nil {
		return p.fail(next, "%s: %w", name, err)
	}
	return condition(test)
}

func (p *parser) rightOperand(operator string) term {
	switch {
	case operator == "regex" && p.seesAny(`'"`):
		return p.quoted(true) // a pattern has its own escapes
	case (operator == "range" || operator == "in") && p.seesAny("-0123456789"):
		return constant(p.until(spaces + "}")) // 1..9 and 1,2,3 need no quotes
	}
	return p.fallbacks(p.primary())
}

// fallbacks reads any number of "?: value" after first.
func (p *parser) fallbacks(first term) term {
	choices := []term{first}
	for p.acceptSpaced("?:") {
		choices = append(choices, p.primary())
	}
	if len(choices) == 1 {
		return first
	}
	preferred, last := choices[:len(choices)-1], choices[len(choices)-1]
	return computed(func(ex *caravan.Exchange) (any, error) {
		for i := range preferred {
			if value, err := preferred[i].evaluate(ex); err != nil || !isBlank(value) {
				return value, err
			}
		}
		return last.evaluate(ex)
	})
}

func (p *parser) primary() term {
	start := p.at
	switch {
	case p.seesBlock():
		return p.steppedBlock()
	case p.seesAny(`'"`):
		return p.quoted(false)
	case p.done() || p.sees("}"):
		return p.fail(start, "a value is missing here")
	case p.sees("("):
		return p.fail(start, "brackets cannot group conditions; put the group in ${..}")
	}

	word := p.until(spaces + "}" + operatorCharacters)
	if value, ok := literal(word); ok {
		return constant(value)
	}
	p.at = start
	if p.nesting > 0 {
		return p.function()
	}
	if name := p.functionName(); functionNamed(name) != nil {
		return p.fail(start, "a function goes in braces, as in ${%s..}, and text in quotes", name)
	}
	return p.fail(start, "expected a value: ${..}, 'text' in quotes, a number, true, false or null")
}

func literal(word string) (any, bool) {
	switch word {
	case "null":
		return nil, true
	case "true", "false":
		return word == "true", true
	}
	if n, err := strconv.Atoi(word); err == nil && strconv.Itoa(n) == word {
		return n, true
	}
	_, isNumber := parseDecimal(word)
	return json.Number(word), isNumber // keeps every digit as written
}

const operatorCharacters = "=!<>~&|?"

// mistakenOperators are those of other languages, and of Camel 2.
var mistakenOperators = map[string]string{
	"=": "==", "===": "==", "eq": "==", "!==": "!=", "<>": "!=", "=>": ">=", "=<": "<=", "~=": "=~",
	"and": "&&", "&": "&&", "or": "||", "|": "||", "??": "?:", "matches": "regex", "like": "contains",
	"starts": "startsWith", "ends": "endsWith",
}

// failAtOperator explains why the text after a value, which ends at end, is not an operator.
func (p *parser) failAtOperator(end int, inBraces bool) term {
	p.at = end
	p.skipSpaces()
	start := p.at
	word := leadingOperator(p.rest())
	after := strings.TrimLeft(p.rest()[len(word):], spaces)
	known := operatorNamed(word) != nil || slices.Contains([]string{"&&", "||", "?:", "?"}, word)

	switch {
	case word == "?" && !inBraces:
		return p.fail(start, "a ternary goes inside one ${..}, as in ${header.n > 0 ? 'yes' : 'no'}")
	case known && (after == "" || after[0] == '}'):
		return p.fail(start, "%s needs a value after it", word)
	case known && (start == end || len(after) == len(p.rest())-len(word)):
		return p.fail(start, "%s needs a space on each side", word)
	case known:
		return p.fail(start, "%s cannot follow here; join comparisons with && or ||", word)
	case word == "not":
		return p.fail(start, "an operator is negated with !, as in !contains")
	case mistakenOperators[strings.ToLower(word)] != "":
		return p.fail(start, "unknown operator %q; did you mean %q?", word, mistakenOperators[strings.ToLower(word)])
	}
	plain := strings.TrimPrefix(word, "!")
	if closest, ok := suggest.Closest(plain, slices.Collect(maps.Keys(operators))); ok && len(plain) > 2 {
		return p.fail(start, "unknown operator %q; did you mean %q?", word, strings.TrimSuffix(word, plain)+closest)
	}
	if inBraces {
		return p.fail(start, "expected an operator or }; a name with spaces or signs goes in brackets, as in ${header[My Name]}")
	}
	return p.fail(start, "expected an operator, such as == or &&")
}

// leadingOperator returns the word, or else the signs, that text starts with.
func leadingOperator(text string) string {
	unnegated := strings.TrimPrefix(text, "!")
	rest := strings.TrimLeftFunc(unnegated, isLetter)
	if rest == unnegated {
		rest = strings.TrimLeft(text, operatorCharacters+":")
	}
	return text[:len(text)-len(rest)]
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
