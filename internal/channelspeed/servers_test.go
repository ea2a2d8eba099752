package channelspeed

import (
	"bufio"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caravan/caravan/internal/httprig"
	"github.com/caravan/caravan/rest"
	"github.com/caravan/caravan/route"
)

// Three servers have the same paths: /ok takes a body, /queue keeps it, /rest reads
// it as JSON and writes it back, and /relay posts it on to another server's /ok.

var command = flag.String("caravan", "", "the path of the command, which is otherwise built")

const roomy = "?maxBodySize=200000000"

var servers = []struct {
	name  string
	start func(b *testing.B, next string) (url string)
}{{"net-http", bareServer}, {"route", routeServer}, {"command", commandServer}}

type order struct {
	ID    string `json:"id"`
	Items []item `json:"items"`
}

type item struct {
	SKU   string `json:"sku"`
	Count int    `json:"count"`
	Cents int    `json:"cents"`
}

func newClient(b *testing.B) *http.Client {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
	b.Cleanup(client.CloseIdleConnections)
	return client
}

// bareServer keeps no body but that of /queue, and knows no Idempotency-Key.
func bareServer(b *testing.B, next string) string {
	mux, client, statement := http.NewServeMux(), newClient(b), prepare(b, bareSQLite(b), insert)
	handle := func(path string, work func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if err := work(w, r); err != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
	}
	handle("/ok", func(w http.ResponseWriter, r *http.Request) error {
		_, err := io.Copy(io.Discard, r.Body)
		if err == nil {
			_, err = io.WriteString(w, "ok")
		}
		return err
	})
	var queued atomic.Int64
	handle("/queue", func(w http.ResponseWriter, r *http.Request) error {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			_, err = statement.ExecContext(r.Context(), idOf(int(queued.Add(1))), body)
		}
		if err == nil {
			w.WriteHeader(http.StatusAccepted)
		}
		return err
	})
	handle("/rest", func(w http.ResponseWriter, r *http.Request) error {
		var o order
		if err := json.NewDecoder(r.Body).Decode(&o); err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(o)
	})
	handle("/relay", func(w http.ResponseWriter, r *http.Request) error {
		answer, err := post(client, next+"/ok", r.Body, r.ContentLength, "", http.StatusOK)
		if err == nil {
			_, err = w.Write(answer)
		}
		return err
	})
	server := httptest.NewServer(mux)
	b.Cleanup(server.Close)
	return server.URL
}

func routeServer(b *testing.B, next string) string {
	return httprig.New(b, inSQLite(b)).Start(
		route.From(httprig.Base+"/ok"+roomy).SetBody(route.Constant("ok")),
		route.From(httprig.Base+"/queue").To("queue:orders"),
		rest.On(httprig.Base).Post("/rest", rest.Type[order]()),
		route.From(httprig.Base+"/relay"+roomy).To(next+"/ok"),
	).URL
}

const routesInYAML = `
- from: {uri: "platform-http:/ok` + roomy + `", steps: [setBody: {constant: ok}]}
- from: {uri: "platform-http:/queue", steps: [to: "queue:orders"]}
- from: {uri: "platform-http:/relay` + roomy + `", steps: [to: "{{next}}/ok"]}
- rest: {bindingMode: json, post: [{path: /rest, to: "direct:echo"}]}
- from: {uri: "direct:echo", steps: [setBody: {simple: "${body}"}]}
`

func commandServer(b *testing.B, next string) string {
	folder, program := b.TempDir(), *command
	if program == "" {
		program = filepath.Join(folder, "caravan.exe")
		must(b, exec.CommandContext(b.Context(), "go", "build", "-o", program, "../../cmd/caravan").Run()) //nolint:gosec // a path of its own
	}
	must(b, os.WriteFile(filepath.Join(folder, "routes.yaml"), []byte(routesInYAML), 0o600))
	child := exec.CommandContext(b.Context(), program, "run", folder, "--state", filepath.Join(folder, "state.db"), "--listen", "127.0.0.1:0", "-p", "next="+next) //nolint:gosec // the command to be timed
	logs, err := child.StderrPipe()
	must(b, err)
	must(b, child.Start())
	b.Cleanup(func() { _ = child.Wait() }) // it is killed

	address, lines := regexp.MustCompile(`127\.0\.0\.1:[1-9]\d*`), bufio.NewScanner(logs)
	for lines.Scan() && !address.Match(lines.Bytes()) {
		b.Log(lines.Text())
	}
	if !address.Match(lines.Bytes()) {
		b.Fatal("the command has ended")
	}
	url := "http://" + address.FindString(lines.Text())
	go func() { _, _ = io.Copy(io.Discard, logs) }()
	for client, giveUp := newClient(b), time.Now().Add(10*time.Second); ; time.Sleep(20 * time.Millisecond) {
		if _, err := post(client, url+"/ok", nil, 0, "", http.StatusOK); err == nil {
			return url
		} else if time.Now().After(giveUp) {
			b.Fatal(err)
		}
	}
}
