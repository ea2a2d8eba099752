package route

import (
	"fmt"
	"strings"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/internal/origin"
)

// An entrance is a place at which messages start, and so where their replays
// enter: the top of a route, or a block that parts or copies run through.
type entrance struct {
	origin.Entrance
	route *compiledRoute
	steps caravan.Processor
}

// sendPrefix starts the key of the entrance that [Engine.Send] uses for an address.
const sendPrefix = "send "

// entrance makes steps a place that dead letters can return to. The key is from stepKey.
func (s *scope) entrance(key string, steps caravan.Processor) *origin.Entrance {
	added := entrance{origin.Entrance{Key: key, RouteID: s.route.id}, s.route, steps}
	s.entrances[key] = append(s.entrances[key], added)
	return &added.Entrance
}

// entranceFor finds an entrance by what a stored message says of it.
func (p *program) entranceFor(wanted origin.Entrance) (entrance, error) {
	if address, ok := strings.CutPrefix(wanted.Key, sendPrefix); ok {
		if p.byAddress[address] == nil { // the key is data, and may lead to nothing but a route
			return entrance{}, fmt.Errorf("the message was sent to %q, which no route starts with any more", address)
		}
		send, err := p.producers.Get(address)
		if err != nil {
			return entrance{}, err
		}
		return *send, nil
	}
	if r := p.routeNamed(wanted.RouteID); r != nil && wanted.Key == "" {
		wanted.Key = r.entrance.Key
	}
	candidates := p.entrances[wanted.Key]
	for _, candidate := range candidates {
		if len(candidates) == 1 || candidate.RouteID == wanted.RouteID {
			return candidate, nil
		}
	}
	return entrance{}, fmt.Errorf("the message started in route %q, at a place that these routes lack; "+
		"the route's source, or the split, has changed, or the message is another program's", wanted.RouteID)
}
