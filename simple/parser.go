package simple

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	maxNesting = 32
	spaces     = " \t\r\n"
)

// A parser compiles as it reads. It keeps its first error and jumps to the end
// of the text, so its methods need not check after each step.
type parser struct {
	text string
	env  Env
	at   int
	err  error

	nesting   int  // of functions and ternaries; 0 outside all braces
	wantColon bool // between the ? and the : of a ternary
}

// fail records a mistake. Placeholders have been replaced by now, so a message
// may quote a name from the text but no literal, which could be a secret.
func (p *parser) fail(at int, format string, args ...any) term {
	if p.err == nil {
		column := utf8.RuneCountInString(p.text[:at]) + 1
		p.err = fmt.Errorf("column %d: %w", column, fmt.Errorf(format, args...))
	}
	p.at = len(p.text)
	return constant(nil)
}

func (p *parser) rest() string { return p.text[p.at:] }

func (p *parser) done() bool { return p.at == len(p.text) }

func (p *parser) sees(prefix string) bool { return strings.HasPrefix(p.rest(), prefix) }

func (p *parser) seesAny(characters string) bool {
	return !p.done() && strings.IndexByte(characters, p.text[p.at]) >= 0
}

func (p *parser) seesBlock() bool { return p.sees("${") || p.sees("$simple{") }

func (p *parser) accept(prefix string) bool {
	found := p.sees(prefix)
	if found {
		p.at += len(prefix)
	}
	return found
}

func (p *parser) expect(prefix, usage string) {
	if !p.accept(prefix) {
		p.fail(p.at, "expected %q, as in %s", prefix, usage)
	}
}

func (p *parser) skipSpaces() {
	for p.seesAny(spaces) {
		p.at++
	}
}

// until reads up to the first of the given characters.
func (p *parser) until(characters string) string {
	start := p.at
	for !p.done() && !p.seesAny(characters) {
		p.at++
	}
	return p.text[start:p.at]
}

// spacedWord returns the next word if it has spaces on both sides, which is what
// makes it an operator, and where the text goes on after them.
func (p *parser) spacedWord() (word string, next int) {
	ahead := *p
	if !ahead.seesAny(spaces) {
		return "", p.at
	}
	ahead.skipSpaces()
	word = ahead.until(spaces)
	if ahead.done() {
		return "", p.at
	}
	ahead.skipSpaces()
	return word, ahead.at
}

func (p *parser) acceptSpaced(operator string) bool {
	word, next := p.spacedWord()
	if word == operator {
		p.at = next
	}
	return word == operator
}

func (p *parser) nested(start int, parse func() term) term {
	if p.nesting == maxNesting {
		return p.fail(start, "functions and ternaries nest more than %d deep", maxNesting)
	}
	p.nesting++
	defer func() { p.nesting-- }()
	return parse()
}

// A textSyntax says how to read a stretch of text with functions in it.
type textSyntax struct {
	ends      func() bool
	verbatim  bool // backslashes mean nothing
	fallbacks bool // ?: after a function is an operator
}

var escapes = map[byte]byte{'n': '\n', 't': '\t', 'r': '\r', '}': '}'}

func (p *parser) parts(syntax textSyntax) []term {
	var parts []term
	var literal []byte
	flush := func() {
		if len(literal) > 0 {
			parts, literal = append(parts, constant(string(literal))), nil
		}
	}
	for !p.done() {
		switch {
		case p.seesBlock():
			flush()
			part := p.steppedBlock()
			if syntax.fallbacks {
				part = p.fallbacks(part)
			}
			parts = append(parts, part)
		case syntax.ends != nil && syntax.ends():
			flush()
			return parts
		case !syntax.verbatim && p.sees(`\`) && len(p.rest()) > 1 && escapes[p.text[p.at+1]] != 0:
			literal = append(literal, escapes[p.text[p.at+1]])
			p.at += 2
		default:
			literal = append(literal, p.text[p.at])
			p.at++
		}
	}
	flush()
	return parts
}

func (p *parser) partsUntil(characters string) []term {
	return p.parts(textSyntax{ends: func() bool { return p.seesAny(characters) }})
}

func (p *parser) template() term { return joined(p.parts(textSyntax{fallbacks: true})) }

// quoted reads 'text' or "text", which may hold functions.
func (p *parser) quoted(verbatim bool) term {
	start, quote := p.at, p.text[p.at:p.at+1]
	p.at++
	parts := p.parts(textSyntax{ends: func() bool { return p.sees(quote) }, verbatim: verbatim})
	if !p.accept(quote) {
		return p.fail(start, "this quote is never closed")
	}
	return concatenated(parts)
}

// block reads ${..}.
func (p *parser) block() term {
	start, wantedColon := p.at, p.wantColon
	p.until("{")
	p.at++
	p.skipSpaces()
	p.wantColon = false
	inner := p.nested(start, p.ternary)
	p.wantColon = wantedColon

	end := p.at
	p.skipSpaces()
	switch {
	case p.done():
		return p.fail(start, "this ${ is never closed")
	case !p.accept("}"):
		return p.failAtOperator(end, true)
	}
	return inner
}

// steppedBlock reads ${..}, ${..}++ or ${..}--.
func (p *parser) steppedBlock() term {
	block := p.block()
	for operator, step := range map[string]int{"++": 1, "--": -1} {
		if p.rest() == operator || p.sees(operator+" ") {
			p.at += len(operator)
			return block.then(func(value any) (any, error) { return stepped(value, step) })
		}
	}
	return block
}
