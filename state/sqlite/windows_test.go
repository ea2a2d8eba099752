//go:build !unix

package sqlite

var pathsOnThisSystem = []string{`a\b\d.db`}
