// Package fanout runs the pieces of one message in turn or side by side.
package fanout

import "sync"

// A Group runs one function on each task that one goroutine submits.
type Group[T any] struct {
	work    func(T)
	limit   int
	workers int
	tasks   chan T
	running sync.WaitGroup
}

// queuedPerWorker keeps workers busy without waking the submitter for each task.
const queuedPerWorker = 16

// New returns a group that runs up to limit tasks at once. With a limit of 1 it
// runs them on the submitter's goroutine.
func New[T any](limit int, work func(T)) *Group[T] {
	g := &Group[T]{work: work, limit: limit}
	if limit > 1 {
		g.tasks = make(chan T, limit*queuedPerWorker)
	}
	return g
}

// Submit runs the task, or queues it. It blocks while the queue is full.
func (g *Group[T]) Submit(task T) {
	if g.tasks == nil {
		g.work(task)
		return
	}
	if g.workers < g.limit {
		g.workers++
		g.running.Go(func() {
			for task := range g.tasks {
				g.work(task)
			}
		})
	}
	g.tasks <- task
}

// Wait returns when every task has run. Nothing may be submitted afterwards.
func (g *Group[T]) Wait() {
	if g.tasks != nil {
		close(g.tasks)
		g.running.Wait()
	}
}
