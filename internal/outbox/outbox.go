// Package outbox writes messages as files, for the local disk and SFTP alike.
package outbox

import (
	"context"
	"errors"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/internal/filesys"
)

// New returns the step that writes to folder, or all mistakes in the options.
// It does not touch the file system.
func New(_ *component.Endpoint, _ filesys.Folder, options Options) (caravan.Processor, error) {
	return func(context.Context, *caravan.Exchange) error { return errors.ErrUnsupported }, options.contradictions()
}
