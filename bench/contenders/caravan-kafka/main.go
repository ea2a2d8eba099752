// Caravan-kafka is Caravan from topic to topic.
package main

import (
	"context"

	"github.com/caravan/caravan/bench/internal/engine"
	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/component/kafka"
	"github.com/caravan/caravan/route"
)

func main() { job.Main(map[string]job.Task{"copy": copyTopic}) }

func copyTopic(ctx context.Context, j job.Job) (job.Result, error) {
	return engine.Consume(ctx, j, kafka.New(),
		route.From("kafka:"+j.From+"?brokers="+j.Addr+"&groupId="+j.To).To("kafka:"+j.To+"?brokers="+j.Addr))
}
