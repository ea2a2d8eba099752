package sql

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/caravan/caravan/internal/sqldb"
)

var (
	// plainInsert is matched with a statement's tokens, in which " is anything quoted and ? a parameter.
	plainInsert = sync.OnceValue(func() *regexp.Regexp {
		const (
			name  = `(\w+|")`
			value = `(\?|"|cast \( \? as \w+( \( \d+( , \d+)? \))? \)|(- )?\d+( \. \d+)?|null|true|false|default|current_timestamp|now \( \))( : : \w+)?`
		)
		return regexp.MustCompile(`^insert into ` + name + `( \. ` + name + `)?( \( ` + name + `( , ` + name + `)* \))?` +
			` values \( ` + value + `( , ` + value + `)* \)( ;)?$`)
	})

	// plainParameter takes its value from one place, which it names.
	plainParameter = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^:#(\w+|\$\{(exchangeId|(body|header\.|exchangeProperty\.|variable\.)[\w.\[\]]*)\})$`)
	})
)

// form returns nil unless the statement, which is parsed from text, can run among others.
func (s *statement) form(text string, from source) *sqldb.Form {
	if s.text == "" || s.returnsRows() || s.verb() != "with" && !slices.Contains(writingVerbs, s.verb()) {
		return nil
	}
	return &sqldb.Form{Text: s.text, Timeout: from.timeout, Insert: s.asInsert(text), Redact: redact}
}

// asInsert returns nil unless the statement inserts one row that depends on no other.
func (s *statement) asInsert(text string) *sqldb.Insert {
	if strings.Contains(text, "/*") { // MySQL runs some comments
		return nil
	}
	var tokens []string
	var starts, ends []int
	for at := 0; at < len(text); {
		token, n, _ := nextToken(text[at:], s.kind) // it has been parsed
		if token != blank {
			shown := strings.ToLower(text[at : at+n])
			switch {
			case token == quoted:
				shown = `"`
			case token == placeholder:
				shown = "?"
			case shown == "?":
				return nil
			}
			tokens, starts, ends = append(tokens, shown), append(starts, at), append(ends, at+n)
		}
		at += n
	}
	if !plainInsert().MatchString(strings.Join(tokens, " ")) {
		return nil
	}

	table := text[starts[2]:ends[2]]
	if tokens[3] == "." {
		table += "." + text[starts[4]:ends[4]]
	}
	last := len(tokens) - 1
	if tokens[last] == ";" {
		last--
	}
	first := last
	for tokens[first] != "(" || tokens[first-1] != "values" {
		first--
	}
	row := slices.Clone(s.pieces)
	end := len(row) - 1
	row[end] = strings.TrimSuffix(row[end], text[ends[last]:])
	row[0] = row[0][starts[first]:]

	return &sqldb.Insert{Table: table, Render: func(rows int) string {
		many := statement{kind: s.kind, pieces: []string{text[:starts[first]]}}
		for i := range rows {
			if i > 0 {
				many.pieces[len(many.pieces)-1] += ", "
			}
			many.pieces[len(many.pieces)-1] += row[0]
			many.pieces = append(many.pieces, row[1:]...)
		}
		return many.render(slices.Repeat([]int{1}, len(many.pieces)-1))
	}}
}

// mayReadCount is false only if no parameter can depend on [HeaderUpdateCount].
func (s *statement) mayReadCount() bool {
	return slices.ContainsFunc(s.parameters, func(p *parameter) bool {
		return !plainParameter().MatchString(p.label) || strings.Contains(strings.ToLower(p.label), strings.ToLower(HeaderUpdateCount))
	})
}

// readsSharedVariable reports whether a redelivery could bind what a later part has set.
func (s *statement) readsSharedVariable() bool {
	return slices.ContainsFunc(s.parameters, func(p *parameter) bool {
		return strings.Contains(p.label, "global:") || strings.Contains(p.label, "route:")
	})
}
