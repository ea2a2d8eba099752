package job

import (
	"regexp"

	"github.com/caravan/caravan/internal/yamlwords"
)

// reworded is a mistake whose advice is for a user of the command, where the library's is for a Go programmer.
type reworded struct{ error }

func (r reworded) Unwrap() error { return r.error }

func (r reworded) Error() string {
	text := r.error.Error()
	for _, phrase := range [][2]string{
		{`pass its component to route\.WithComponents, as in \S+`, schemesHint},
		{`route\.WithProperties`, "--property, or in " + PropertiesFile},
		{`(?m)(dataSource=.*); call engine\.Bind\("(.*)", \.\.\.\)`, "$1; set the property " + dataSourcePrefix + "$2, or declare it under beans"},
		{`call engine\.Bind\(".*", \.\.\.\)`, "declare it under beans"},
		{`no route starts with From\((".*?")\)`, "no route starts from $1"},
	} {
		text = regexp.MustCompile(phrase[0]).ReplaceAllString(text, phrase[1])
	}
	return yamlwords.Text(text)
}
