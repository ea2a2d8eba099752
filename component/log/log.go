// Package log writes a line about each message to the engine's logger. Bodies
// and headers can be confidential, so they are left out unless asked for.
//
//	route.From("file:inbox").To("log:arrivals?level=WARN&showHeaders=true")
package log

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/component"
)

// New returns the component for log:NAME.
func New() component.Component { return logComponent{} }

type logComponent struct{}

const syntax = "log:NAME"

var levels = map[string]slog.Level{
	"TRACE": slog.LevelDebug - 4, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo, "WARN": slog.LevelWarn, "ERROR": slog.LevelError,
}

type producer struct {
	name   string
	logger *slog.Logger

	level                 string
	showBody, showHeaders bool
	maxChars              int
}

func (p *producer) options() []component.Option {
	return []component.Option{
		component.Choice(&p.level, "level", "INFO", "The level of each line.", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "OFF"),
		component.Bool(&p.showBody, "showBody", "false", "Log the body."),
		component.Bool(&p.showHeaders, "showHeaders", "false", "Log the headers."),
		component.Int(&p.maxChars, "maxChars", "10000", 1, math.MaxInt, "How many bytes of the body to log."),
	}
}

func (logComponent) Reference() component.Reference {
	return component.Reference{Scheme: "log", Syntax: syntax, Producer: new(producer).options()}
}

func (logComponent) NewProducer(endpoint *component.Endpoint) (caravan.Processor, error) {
	p := &producer{name: endpoint.Path, logger: endpoint.Logger}
	return p.log, errors.Join(endpoint.RequirePath(syntax), endpoint.Decode(p.options()...))
}

func (p *producer) log(ctx context.Context, ex *caravan.Exchange) error {
	level, on := levels[p.level]
	if !on || !p.logger.Enabled(ctx, level) {
		return nil
	}
	attrs := []slog.Attr{slog.String("id", ex.ID())}
	if failure := ex.Failure(); failure != nil {
		attrs = append(attrs, slog.Any("error", failure))
	}
	if p.showHeaders {
		var headers []slog.Attr
		for name, value := range ex.Headers() {
			headers = append(headers, slog.Any(name, value))
		}
		attrs = append(attrs, slog.GroupAttrs("headers", headers...))
	}
	if p.showBody {
		body, err := p.startOf(ex.Body())
		if err != nil {
			return err
		}
		attrs = append(attrs, slog.String("body", body))
	}
	p.logger.LogAttrs(ctx, level, p.name, attrs...)
	return nil
}

func (p *producer) startOf(body any) (string, error) {
	text, err := p.atLeastStartOf(body)
	if text = text[:min(len(text), p.maxChars)]; !utf8.ValidString(text) { // which is much quicker to know than to mend
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return text, err
}

func (p *producer) atLeastStartOf(body any) (string, error) {
	if text, ok := body.(string); ok {
		return text, nil
	}
	text, err := caravan.OpenText(body)
	if _, isStream := body.(caravan.Stream); err != nil && !isStream {
		return fmt.Sprintf("%+v", body), nil
	} else if err != nil {
		return "", err
	}
	defer text.Close()
	start, err := io.ReadAll(io.LimitReader(text, int64(p.maxChars)))
	return string(start), err
}
