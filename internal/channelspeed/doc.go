// Package channelspeed times the components that carry messages, each beside its bare
// library, at two sizes. It has only benchmarks:
//
//	go test ./internal/channelspeed -run '^$' -bench .
package channelspeed
