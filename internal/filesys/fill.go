package filesys

import (
	"errors"
	"io"
)

// Fill copies content to a file, makes it durable and closes it. It closes the
// file also when it fails.
func Fill(file File, content io.Reader) error {
	_, err := io.Copy(file, content)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
