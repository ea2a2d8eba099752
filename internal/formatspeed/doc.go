// Package formatspeed holds the benchmarks that time each format and expression
// language beside its bare library, on an input and on one ten times as large.
//
//	go test ./internal/formatspeed -run '^$' -bench . -benchtime 200ms
//
// A name such as Formats/csv-split/10x/yaml gives the work, the size and who does
// it: the library, a route in Go, the same in YAML, or the command on a file. The
// metric x-bare is the time over the library's.
package formatspeed
