// Package caravan holds what every part of a Caravan program shares: the
// [Exchange] that travels down a route, the [Processor] that works on it, and
// the [Unit] of work that ties it to the input it came from.
//
// Routes are declared and run with package route. Most application code needs
// only [Handle], [Map], [BodyAs], [HeaderAs] and [MessageID] from here; the
// rest serves those who write components, splitters and expressions.
package caravan
