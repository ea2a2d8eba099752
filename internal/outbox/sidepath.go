package outbox

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
)

// A sidePath is a template for a path beside the final one. The directories that
// its author wrote at its start may lead anywhere; what data adds stays below them.
type sidePath struct {
	option   string
	template caravan.Expression
	text     string
	trusted  string
}

func newSidePath(endpoint *component.Endpoint, option string, template caravan.Expression) sidePath {
	text, _ := endpoint.Parameter(option)
	literal, _, _ := strings.Cut(text, "$")
	return sidePath{option, template, text, literal[:strings.LastIndexByte(literal, '/')+1]}
}

// expand evaluates the template with the file functions describing name.
func (o *outbox) expand(p sidePath, ex *caravan.Exchange, name string) (string, error) {
	about := ex.Copy()
	about.SetHeader(caravan.HeaderFileName, name)
	about.SetHeader(caravan.HeaderFilePath, name)
	about.SetHeader(caravan.HeaderFileNameOnly, path.Base(name))
	about.SetHeader(caravan.HeaderFileParent, path.Dir(name))
	expanded, err := evaluate(p.option, p.template, about)
	if err != nil {
		return "", err
	}
	rest, err := o.confined(strings.TrimPrefix(expanded, p.trusted))
	if err != nil {
		return "", fmt.Errorf("%s: %w", p.option, err)
	}
	return p.trusted + rest, nil
}

// tempName returns the temporary name for a file. It always holds the mark:
// that it exists is what tells a send from one that has been made.
func (s *sender) tempName(ex *caravan.Exchange, final, mark string) (string, error) {
	dir, base := path.Split(final)
	switch {
	case s.tempPrefix != "":
		// As in Camel, a leading slash does not make the prefix absolute.
		prefix := strings.TrimLeft(filepath.ToSlash(s.tempPrefix), "/")
		return within(dir, marked(prefix+base, mark, maxName)), nil
	case s.tempFileName != nil:
		// Marked first, so that the template's own start and end stay as they are.
		name, err := s.expand(s.tempPath, ex, marked(base, mark, maxName-len(s.tempPath.text)))
		if !strings.Contains(name, mark) {
			name = marked(name, mark, maxName)
		}
		return within(dir, name), err
	}
	return dir + ".caravan-" + mark + ".tmp", nil
}

// asideName returns where fileExist=Move puts the file that holds a name.
func (s *sender) asideName(ex *caravan.Exchange, final string) (string, error) {
	if text := s.asidePath.text; !strings.Contains(text, "{") {
		return within(within(path.Dir(final), filepath.ToSlash(text)), path.Base(final)), nil
	}
	return s.expand(s.asidePath, ex, final)
}
