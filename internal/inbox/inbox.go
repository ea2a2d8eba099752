// Package inbox picks files up from a folder, local or remote.
package inbox

import (
	"errors"

	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/filesys"
)

type stamp struct{ Size, Modified int64 }

type file struct {
	name  string
	stamp stamp
}

// New returns the consumer of a folder, or every mistake in its options.
func New(_ *component.Endpoint, _ filesys.Folder, _ Options) (component.Consumer, error) {
	return nil, errors.New("reading files is not available yet")
}
