//go:build unix && !linux && !darwin

package filesys

import "errors"

func renameNoReplace(_, _ string) error { return errors.ErrUnsupported }
