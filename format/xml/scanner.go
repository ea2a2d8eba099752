package xml

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/internal/spooling"
	"github.com/caravan/caravan/internal/suggest"
)

const (
	maxName      = 4096 // bytes in the name of an element or a namespace
	maxNamesSeen = 200  // kept for a suggestion
)

// A scanner reads a document once, finds its records, and makes the checks of
// well-formedness that the tokenizer leaves out.
type scanner struct {
	*settings
	path   []string          // the local names of a record and, before it, its parents; empty for the root
	visit  func(Token) error // nil unless the root's tokens are wanted
	window window
	tokens *xml.Decoder

	at    Place // of the token in hand
	open  []element
	scope scope

	records     int
	recordStart Place
	recordDepth int // 0 outside a record

	hasRoot    bool
	hasContent bool // whether the root holds an element or text
	namesSeen  []string
}

type element struct {
	name      xml.Name // with its prefix as the Space
	line      int
	inherited int // how many of the scope's bindings are from its parents
}

// scan calls found at the end of each record, until that returns false.
func (s *scanner) scan(ctx context.Context, ex *caravan.Exchange, found func() bool) error {
	s.at = Place{File: spooling.Source(ex), Line: 1, Column: 1}
	return readText(ctx, ex, func(text io.Reader, err error) error {
		if err == nil {
			s.window = window{source: text, limit: s.maxRecordSize}
			s.tokens = xml.NewDecoder(&s.window)
			s.tokens.CharsetReader = func(_ string, same io.Reader) (io.Reader, error) { return same, nil }
			err = s.run(found)
		}
		if err != nil {
			return errorhandler.Permanent(&DocumentError{s.at, err.Error()})
		}
		return nil
	})
}

// root scans a document that is one record.
func (s *scanner) root(ctx context.Context, ex *caravan.Exchange) (root record, err error) {
	err = s.scan(ctx, ex, func() bool {
		root = record{text: string(s.window.upTo(s.tokens.InputOffset())), start: s.recordStart}
		return true
	})
	return root, err
}

func (s *scanner) run(found func() bool) error {
	for {
		s.at.Line, s.at.Column = s.tokens.InputPos()
		start := s.tokens.InputOffset()
		if s.recordDepth == 0 {
			s.window.mark = start
		}
		token, err := s.tokens.RawToken()
		switch {
		case errors.Is(err, errTooLarge) || s.tokens.InputOffset()-s.window.mark > int64(s.maxRecordSize):
			return s.tooLarge()
		case errors.Is(err, io.EOF):
			return s.finish()
		case err != nil:
			s.at.Line, s.at.Column = s.tokens.InputPos()
			return errors.New(syntaxReason(err))
		}
		if err = s.check(token); err == nil && s.visit != nil && s.recordDepth > 0 {
			err = s.visit(Token{token, int(start - s.window.mark), int(s.tokens.InputOffset() - s.window.mark), &s.scope})
		}
		if err != nil {
			return err
		}
		if _, ok := token.(xml.EndElement); ok && !s.leave(found) {
			return nil
		}
	}
}

func (s *scanner) check(token xml.Token) error {
	switch token := token.(type) {
	case xml.StartElement:
		return s.enter(token)
	case xml.EndElement:
		if len(s.open) == 0 {
			return errors.New("an end tag has no start tag")
		}
		if innermost := s.open[len(s.open)-1]; innermost.name != token.Name {
			return fmt.Errorf("an end tag does not match the start tag on line %d", innermost.line)
		}
	case xml.CharData:
		if (!s.hasContent || len(s.open) == 0) && len(bytes.Trim(token, " \t\r\n")) > 0 {
			if len(s.open) == 0 {
				return errors.New("there is text outside the root element")
			}
			s.hasContent = true
		}
	case xml.Directive:
		if s.hasRoot || !bytes.HasPrefix(token, []byte("DOCTYPE")) {
			return errors.New("a <! starts no comment, CDATA or leading DOCTYPE")
		}
	case xml.ProcInst:
		if s.hasRoot && token.Target == "xml" {
			return errors.New("a second document starts here")
		}
	}
	return nil
}

func (s *scanner) enter(tag xml.StartElement) error {
	switch {
	case s.hasRoot && len(s.open) == 0:
		return errors.New("there is a second root element")
	case len(s.open) == s.maxDepth:
		return fmt.Errorf("elements nest more than %d deep; raise MaxDepth if that is expected", s.maxDepth)
	case len(tag.Name.Space)+len(tag.Name.Local) > maxName:
		return fmt.Errorf("a name is longer than %d bytes", maxName)
	}
	s.hasContent = s.hasContent || s.hasRoot
	s.hasRoot = true
	s.open = append(s.open, element{tag.Name, s.at.Line, len(s.scope)})
	namespace, err := s.scope.enter(tag)
	if err != nil {
		return err
	}

	switch {
	case s.recordDepth == 0 && s.isRecord(namespace):
		s.records++
		s.at.Record = s.records
		s.recordStart, s.recordDepth = s.at, len(s.open)
	case s.records == 0 && len(s.namesSeen) < maxNamesSeen && !slices.Contains(s.namesSeen, tag.Name.Local):
		s.namesSeen = append(s.namesSeen, tag.Name.Local)
	}
	return nil
}

func (s *scanner) isRecord(namespace string) bool {
	if len(s.path) == 0 {
		return true
	}
	return len(s.open) >= len(s.path) && (s.namespace == nil || *s.namespace == namespace) &&
		slices.EqualFunc(s.open[len(s.open)-len(s.path):], s.path, func(e element, name string) bool { return e.name.Local == name })
}

// leave closes the innermost element, and reports whether to go on.
func (s *scanner) leave(found func() bool) bool {
	if len(s.open) == s.recordDepth {
		if !found() {
			return false
		}
		s.recordDepth, s.at.Record = 0, 0
	}
	last := len(s.open) - 1
	s.open, s.scope = s.open[:last], s.scope[:s.open[last].inherited]
	return true
}

func (s *scanner) tooLarge() error {
	what := "a tag, text or comment"
	switch {
	case s.recordDepth > 0 && len(s.path) == 0:
		return fmt.Errorf("the document is larger than %d bytes; split it by element, or raise MaxRecordSize", s.maxRecordSize)
	case s.recordDepth > 0:
		what, s.at = "the record", s.recordStart
	}
	return fmt.Errorf("%s is larger than %d bytes; raise MaxRecordSize if that is expected", what, s.maxRecordSize)
}

func (s *scanner) finish() error {
	switch {
	case len(s.open) > 0:
		return errors.New(cutShort)
	case !s.hasRoot:
		return errors.New("there is no root element")
	case s.records > 0 || !s.hasContent || s.allowNone:
		return nil
	}
	name := s.path[len(s.path)-1]
	if slices.Contains(s.namesSeen, name) {
		return fmt.Errorf("no <%s> has the parents or the namespace that were asked for", name)
	}
	return fmt.Errorf("the document has no <%s>, which is an error without AllowNone%s", name, suggest.Hint(name, s.namesSeen))
}
