package channelspeed

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
	"github.com/caravan/caravan/component/direct"
	"github.com/caravan/caravan/component/log"
	"github.com/caravan/caravan/component/seda"
	"github.com/caravan/caravan/metrics"
	"github.com/caravan/caravan/route"
)

func nothing(context.Context, *caravan.Exchange) error { return nil }

// split times splits of so many parts through the block, and reports the time for a part.
func split(b *testing.B, engine *route.Engine, parts int, body any, block *route.Block) {
	engine.Add(route.From("direct:split").Split(route.Body(), block))
	list := slices.Repeat([]any{body}, parts)
	share(b, 1, func(int) error { return engine.Send(b.Context(), "direct:split", list) })
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*parts), "ns/message")
}

func quietEngine(b *testing.B, logger slog.Handler, definitions ...route.Definition) *route.Engine {
	engine := route.NewEngine(inMemory(b), route.WithComponents(direct.New(), seda.New(), log.New()), route.WithLogger(slog.New(logger)))
	engine.Add(definitions...)
	return engine
}

func BenchmarkSeda(b *testing.B) {
	for _, messages := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("chan/", messages), func(b *testing.B) {
			share(b, 1, func(int) error {
				queue := make(chan any, 1000)
				go func() {
					defer close(queue)
					for range messages {
						queue <- "a"
					}
				}()
				for range queue { //nolint:revive // to receive is all the work
				}
				return nil
			})
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*messages), "ns/message")
		})
		b.Run(fmt.Sprint("seda/", messages), func(b *testing.B) {
			split(b, quietEngine(b, slog.DiscardHandler, route.From("seda:work").Process(nothing)), messages, "a", route.Do().To("seda:work"))
		})
	}
}

func BenchmarkLog(b *testing.B) {
	const lines = 1000
	text := slog.NewTextHandler(io.Discard, nil) //nolint:sloglint // the formatting is what is timed
	atSizes(b, "slog", messageSizes, func(b *testing.B, body []byte) {
		logger, shown := slog.New(text), string(body)
		share(b, 1, func(n int) error {
			logger.LogAttrs(b.Context(), slog.LevelInfo, "seen", slog.String("id", idOf(n)), slog.String("body", shown))
			return nil
		})
	})
	atSizes(b, "log", messageSizes, func(b *testing.B, body []byte) {
		split(b, quietEngine(b, text), lines, string(body), route.Do().To("log:seen?showBody=true&maxChars=20000"))
	})
}

func BenchmarkMetricsOn(b *testing.B) {
	for _, name := range []string{"off", "on"} {
		open := func(b *testing.B) *route.Engine {
			engine := quietEngine(b, slog.DiscardHandler, route.From("direct:in").Process(nothing).Process(nothing).Process(nothing))
			if name == "on" {
				metrics.New(engine)
			}
			return engine
		}
		b.Run(name+"/message", func(b *testing.B) {
			engine := open(b)
			share(b, 1, func(int) error { return engine.Send(b.Context(), "direct:in", "a") })
		})
		b.Run(name+"/part", func(b *testing.B) { split(b, open(b), 10_000, "a", route.Do().To("direct:in")) })
	}
}

func BenchmarkScrape(b *testing.B) {
	const seriesOfRoute = 38
	scrape := func(b *testing.B, handler http.Handler) {
		share(b, 1, func(int) error {
			answer := httptest.NewRecorder()
			if handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil)); answer.Code != http.StatusOK {
				return fmt.Errorf("status %d", answer.Code)
			}
			return nil
		})
	}
	for _, routes := range []int{10, 100} {
		b.Run(fmt.Sprint("client_golang/routes=", routes), func(b *testing.B) {
			gauges, registry := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "figures"}, []string{"route", "kind"}), prometheus.NewRegistry()
			registry.MustRegister(gauges, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
			for n := range routes * seriesOfRoute {
				gauges.WithLabelValues(idOf(n/seriesOfRoute), fmt.Sprint(n%seriesOfRoute))
			}
			scrape(b, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
		})
		b.Run(fmt.Sprint("metrics/routes=", routes), func(b *testing.B) {
			var definitions []route.Definition
			for n := range routes {
				definitions = append(definitions, route.From("direct:"+idOf(n)).Process(nothing))
			}
			scrape(b, metrics.Handler(newEngine(b, inSQLite(b), []component.Component{direct.New()}, definitions...)))
		})
	}
}
