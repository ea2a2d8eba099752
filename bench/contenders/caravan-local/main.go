// Caravan-local is Caravan on the workloads that need no server.
package main

import (
	"context"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/bench/internal/engine"
	"github.com/caravan/caravan/bench/internal/job"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/component/file"
	"github.com/caravan/caravan/errorhandler"
	"github.com/caravan/caravan/route"
)

func main() { job.Main(map[string]job.Task{"split": split, "files": files, "route": inProcess}) }

func split(ctx context.Context, j job.Job) (job.Result, error) {
	var total int64
	result, err := engine.Once(ctx, j, []component.Component{file.New()},
		route.OnException(errorhandler.Is(job.ErrBadAmount)).Handled(true).
			To("file:"+j.To+"?fileName="+job.Output+"&fileExist=Append&appendChars=%0A"),

		route.From("file:"+j.From+"?readLock=none").
			Split(route.Lines(), route.Do().Process(caravan.Handle(func(_ context.Context, line string) error {
				amount, err := job.AmountOf(line)
				total += amount
				return err
			}))))
	result.Total = total
	return result, err
}

func files(ctx context.Context, j job.Job) (job.Result, error) {
	return engine.Once(ctx, j, []component.Component{file.New()}, route.From("file:"+j.From+"?readLock=none").To("file:"+j.To))
}

func inProcess(ctx context.Context, j job.Job) (job.Result, error) {
	orders, err := j.Orders()
	if err != nil {
		return job.Result{}, err
	}
	var total int64
	score := func(branch int) caravan.Processor {
		return func(_ context.Context, ex *caravan.Exchange) error {
			total += job.Score(branch, ex.Header("label").(string), ex.Body().(int))
			return nil
		}
	}
	result, err := engine.With(j, []component.Component{direct.New()}, func(e *route.Engine) error {
		e.Add(
			route.From("direct:orders").
				SetHeader("label", route.Simple("${header.region}-${body}")).
				Filter(route.Simple("${body} >= 1000"), route.Do().Choice(
					route.When(route.Simple("${header.region} == 'EU'"), route.Do().To("direct:europe")),
					route.Otherwise(route.Do().To("direct:elsewhere")))),
			route.From("direct:europe").Process(score(1)),
			route.From("direct:elsewhere").Process(score(2)))
		for i := range j.Count {
			order := orders[i%len(orders)]
			if err := e.Send(ctx, "direct:orders", order.Amount, route.WithHeader("region", order.Region)); err != nil {
				return err
			}
		}
		return nil
	})
	result.Total = total
	return result, err
}
