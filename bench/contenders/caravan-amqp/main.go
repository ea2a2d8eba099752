// Caravan-amqp is Caravan from queue to queue, on RabbitMQ or ActiveMQ.
package main

import (
	"context"
	"fmt"

	"github.com/caravan/caravan/bench/internal/engine"
	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/activemq"
	"github.com/caravan/caravan/component/rabbitmq"
	"github.com/caravan/caravan/route"
)

func main() {
	tasks := map[string]job.Task{}
	for scheme, c := range map[string]component.Component{"rabbitmq": rabbitmq.New(), "activemq": activemq.New()} {
		tasks[scheme] = copyQueue(scheme, c, "", "")
		tasks[scheme+"-pipelined"] = copyQueue(scheme, c, "&keepOrder=true", "&confirm=later")
		tasks[scheme+"-concurrent"] = copyQueue(scheme, c, "&concurrentConsumers=250", "")
	}
	job.Main(tasks)
}

func copyQueue(scheme string, c component.Component, fromOptions, toOptions string) job.Task {
	return func(ctx context.Context, j job.Job) (job.Result, error) {
		endpoint := func(queue string) string {
			return fmt.Sprintf("%s:queue:%s?brokerURL=amqp://%s&username=%s&password=%s", scheme, queue, j.Addr, j.User, j.Password)
		}
		return engine.Consume(ctx, j, c, route.From(endpoint(j.From)+fromOptions).To(endpoint(j.To)+toOptions))
	}
}
