// Package route declares routes and runs them.
//
// A route starts with [From] and goes on with verbs such as To, Process and
// Split, which [Steps] lists. Verbs that hold other steps take a block from
// [Do]. [OnException] and [DeadLetterChannel] say what happens when a step fails.
//
// Declaring does nothing yet. An [Engine] compiles all that was added to it,
// reports every mistake together, and only then starts.
package route
