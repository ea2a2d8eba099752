package http

import (
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/caravan/caravan"
)

const (
	headerIdempotencyKey = "Idempotency-Key"
	headerRetryAfter     = "Retry-After"

	// headerReceived lists the headers that came in over HTTP, so that they are
	// still known after a queue. It is a version, and a mark for each.
	headerReceived  = caravan.HeaderHTTPReceived
	receivedVersion = "1 "

	// maxHeaders counts query parameters too.
	maxHeaders = 200
)

var (
	// transportHeaders are about one connection or one framing, and never about the message.
	transportHeaders = []string{
		"Connection", "Content-Length", "Expect", "Host", "Keep-Alive", "Proxy-Connection", "TE", "Trailer", "Transfer-Encoding", "Upgrade",
	}
	credentialHeaders = []string{"Authorization", "Proxy-Authorization", "Cookie", "Set-Cookie"}
	retryHeaders      = []string{caravan.HeaderRetryCount, caravan.HeaderFirstFailure, caravan.HeaderLastFailure}
)

func among(names []string, name string) bool {
	return slices.ContainsFunc(names, func(known string) bool { return len(known) == len(name) && strings.EqualFold(known, name) })
}

func hasPrefix(name, prefix string) bool {
	return len(name) >= len(prefix) && strings.EqualFold(name[:len(prefix)], prefix)
}

// crosses reports whether a header may pass between a message and the wire, either way.
func crosses(name string) bool {
	return !hasPrefix(name, "Camel") && !hasPrefix(name, "Caravan") && !among(transportHeaders, name) && !among(retryHeaders, name)
}

// marks is the value of headerReceived in the making.
type marks []byte

func (m marks) add(name, value string) marks {
	const lowerCase = 0x20
	start := len(m)
	for i := range len(name) {
		m = append(m, name[i]|lowerCase)
	}
	m = append(m, value...)
	sum := crc32.ChecksumIEEE(m[start:])
	return append(strconv.AppendUint(m[:start], uint64(sum), 36), ' ')
}

func newMarks() marks { return append(make(marks, 0, 256), receivedVersion...) }

// isForeign reports whether a header is as a client or a server sent it.
func isForeign(ex *caravan.Exchange, name, value string) bool {
	return ex.Received(name) && isMarked(ex, name, value)
}

func isMarked(ex *caravan.Exchange, name, value string) bool {
	listed, _ := ex.Header(headerReceived).(string)
	return listed != "" && strings.Contains(listed, string(append(make(marks, 0, 1+max(len(name)+len(value), 8)), ' ').add(name, value)))
}

func checkMarks(ex *caravan.Exchange) error {
	if listed, ok := ex.Header(headerReceived).(string); ok && !strings.HasPrefix(listed, receivedVersion) {
		return errors.New("the header " + headerReceived + " was written by a newer version of Caravan")
	}
	return nil
}

// headerText returns a header as text, or "" if it has none.
func headerText(ex *caravan.Exchange, name string) string {
	value := ex.Header(name)
	if value == nil {
		return ""
	}
	text, _ := caravan.As[string](value)
	return text
}

// ownHeader is headerText for a header that counts only if the route chose it.
func ownHeader(ex *caravan.Exchange, name string) string {
	if text := headerText(ex, name); text != "" && !isForeign(ex, name, text) {
		return text
	}
	return ""
}

// outgoing returns the headers that the route chose, and the foreign ones that are listed.
func outgoing(ex *caravan.Exchange, listed []string) (http.Header, error) {
	headers := http.Header{}
	for name, value := range ex.Headers() {
		if !crosses(name) || !httpguts.ValidHeaderFieldName(name) {
			continue
		}
		var room [1]string
		for _, text := range appendTexts(room[:0], value) {
			if !among(listed, name) && isForeign(ex, name, text) {
				continue
			}
			if !httpguts.ValidHeaderFieldValue(text) {
				return nil, fmt.Errorf("header %s: it holds a line break or another control character", name)
			}
			headers.Add(name, text)
		}
	}
	return headers, nil
}

// appendTexts adds nothing for a value that is no text, such as a struct, or a body that a route has put aside.
func appendTexts(to []string, value any) []string {
	if list, ok := value.([]string); ok {
		return append(to, list...)
	} else if large, ok := value.(spool); ok && large.Size() > maxHeaderBytes {
		return to
	} else if text, err := caravan.As[string](value); err == nil {
		return append(to, text)
	}
	return to
}

func parseNames(text string) ([]string, error) {
	names := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	if slices.ContainsFunc(names, func(name string) bool { return !httpguts.ValidHeaderFieldName(name) }) {
		return nil, errors.New("it takes names with commas between them")
	}
	return names, nil
}
