package channelspeed

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/caravan/caravan/internal/httprig"
	"github.com/caravan/caravan/route"
)

const clients = 16

func post(client *http.Client, url string, body io.Reader, size int64, key string, status int) ([]byte, error) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, url, body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = size
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != status {
		err = fmt.Errorf("got %d %.200s", response.StatusCode, answer)
	}
	return answer, err
}

// A load is what clients ask of a server.
type load struct {
	name, path string
	clients    int
	sizes      []int
	keyed      bool
}

// request returns what to post for a body of about that size, and what must come back.
func (l load) request(body []byte) (sent, answer []byte, status int) {
	switch l.path {
	case "/queue":
		return body, nil, http.StatusAccepted
	case "/rest":
		const sizeOfItem = 40
		sent, _ = json.Marshal(order{"a", slices.Repeat([]item{{"HT-8002", 2, 12995}}, len(body)/sizeOfItem)})
		return sent, sent, http.StatusOK
	}
	return body, []byte("ok"), http.StatusOK
}

func BenchmarkServe(b *testing.B) {
	large, next := []int{10 * mib, 100 * mib}, bareServer(b, "")
	urls := map[string]string{}
	for _, server := range servers {
		urls[server.name] = server.start(b, next)
	}
	for _, l := range []load{
		{"small", "/ok", clients, messageSizes, false},
		{"crowd", "/ok", 10 * clients, messageSizes[:1], false},
		{"large", "/ok", 1, large, false},
		{"keyed", "/ok", clients, messageSizes, true},
		{"queue", "/queue", clients, messageSizes, false},
		{"rest", "/rest", clients, messageSizes, false},
		{"relay", "/relay", clients, messageSizes, false},
		{"relay-large", "/relay", 1, large, false},
	} {
		for _, server := range servers {
			client := newClient(b)
			atSizes(b, l.name+"/"+server.name, l.sizes, func(b *testing.B, body []byte) {
				sent, want, status := l.request(body)
				share(b, l.clients, func(int) error {
					key := ""
					if l.keyed {
						key = rand.Text()
					}
					answer, err := post(client, urls[server.name]+l.path, bytes.NewReader(sent), int64(len(sent)), key, status)
					if err == nil && !bytes.Equal(bytes.TrimSpace(answer), want) {
						err = fmt.Errorf("got %.200s", answer)
					}
					return err
				})
			})
		}
	}
}

func BenchmarkCall(b *testing.B) {
	url, client := bareServer(b, "")+"/ok", newClient(b)
	engine := httprig.Serve(b, route.From(httprig.Base).Process(nothing)) // while it runs, it keeps its connections
	atSizes(b, "net-http", messageSizes, func(b *testing.B, body []byte) {
		share(b, clients, func(int) error {
			_, err := post(client, url, bytes.NewReader(body), int64(len(body)), "", http.StatusOK)
			return err
		})
	})
	atSizes(b, "route", messageSizes, func(b *testing.B, body []byte) {
		share(b, clients, func(int) error { return engine.Send(context.Background(), url, body) })
	})
}
