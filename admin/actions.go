package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/caravan/caravan/internal/clip"
	"github.com/caravan/caravan/internal/timemark"
	"github.com/caravan/caravan/state"
)

const (
	actionSpace   = "actions"
	actionVersion = 1
	longestText   = 2 << 10 // of each text in a record
)

type storedAction struct {
	Version int `json:"v"`
	Action
}

type actor struct{ user, address string }

type actorKey struct{}

// AsUser returns a context whose actions are recorded under the given name. A
// handler in front of [Admin.Handler] that knows its users can set it on the request.
func AsUser(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor{user: name})
}

func actorOf(ctx context.Context) actor {
	who, _ := ctx.Value(actorKey{}).(actor)
	return who
}

func clipped(text string) string { return clip.Text(text, longestText) }

// record writes the action down before it is done, so that none is ever done
// off the record, and again with its result.
func (a *Admin) record(ctx context.Context, action Action, act func() (Result, error)) (Result, error) {
	who := actorOf(ctx)
	action.Time, action.User, action.Address = time.Now(), clipped(who.user), who.address
	action.Route, action.Queue, action.Detail = clipped(action.Route), clipped(action.Queue), clipped(action.Detail)
	name, err := uuid.NewV7()
	if err == nil {
		err = a.writeAction(ctx, name, action)
	}
	if err != nil {
		return Result{}, fmt.Errorf("nothing was done, as it could not be recorded: %w", err)
	}

	action.Result, err = act()
	if action.Ended = time.Now(); err != nil {
		action.Error = clipped(err.Error())
	}
	if writeErr := a.writeAction(context.WithoutCancel(ctx), name, action); writeErr != nil {
		err = errors.Join(err, fmt.Errorf("the action has ended, with %d done, but that could not be recorded: %w", action.Done, writeErr))
	}
	return action.Result, err
}

func (a *Admin) writeAction(ctx context.Context, name uuid.UUID, action Action) error {
	value, err := json.Marshal(storedAction{actionVersion, action})
	if err != nil {
		return err
	}
	return a.state.Put(ctx, state.Key{Space: actionSpace, Name: name.String()}, value, a.retention)
}

// Actions returns the record of what operators have done, in all processes that share the state, newest first.
func (a *Admin) Actions(ctx context.Context, w Window) (Page[Action], error) {
	page := Page[Action]{Items: []Action{}}
	limit, err := w.size(defaultPage, largestPage)
	if err != nil {
		return page, err
	}
	records, err := a.state.PageBack(ctx, actionSpace, min(cmp.Or(w.After, timemark.Last), timemark.Before(w.To)), limit+1)
	if err != nil {
		return page, err
	}
	for i, record := range records {
		if record.Name < timemark.At(w.From) {
			break
		}
		if i == limit {
			page.Next = records[i-1].Name
			break
		}
		var stored storedAction
		err := json.Unmarshal(record.Value, &stored)
		if stored.Version > actionVersion {
			err = fmt.Errorf("it has format %d, from a newer version of Caravan", stored.Version)
		}
		if err != nil {
			return page, fmt.Errorf("read the record of an action: %w", err)
		}
		page.Items = append(page.Items, stored.Action)
	}
	return page, nil
}
