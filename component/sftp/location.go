package sftp

import (
	"errors"
	"net"
	"net/netip"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/caravan/caravan/component"
)

// A location is a directory on a server.
type location struct {
	address string // host:port, in one spelling
	dir     string // cleaned; "." for the login directory
}

var authorityPattern = regexp.MustCompile(`^(?:([\w.-]+)|\[([^\[\]]+)\])(?::(\d*))?$`)

// parseLocation quotes nothing in its errors: where a password holds a "/", its
// pieces end up in the host and the directory.
func parseLocation(uri component.URI) (location, error) {
	authority, dir, _ := strings.Cut(uri.Path, "/")
	unknown := location{dir: "."}
	if strings.Contains(dir, "${") {
		return unknown, errors.New("the directory cannot hold an expression; put it in the option fileName")
	}
	address, err := parseAddress(authority, syntax)
	if err != nil {
		return unknown, err
	}
	return location{address: address, dir: path.Clean(dir)}, nil
}

// parseAddress returns HOST[:PORT] in one spelling. An error says to write it as form.
func parseAddress(authority, form string) (string, error) {
	match := authorityPattern.FindStringSubmatch(authority)
	if match == nil {
		return "", errors.New("the host is missing or malformed: write " + form + ", with an IPv6 address in brackets")
	}
	host, port := strings.ToLower(match[1]), uint64(22)
	if match[2] != "" {
		ip, err := netip.ParseAddr(strings.Replace(match[2], "%25", "%", 1))
		if err != nil || !ip.Is6() {
			return "", errors.New("the host in brackets is not an IPv6 address")
		}
		host = ip.String()
	}
	if match[3] != "" {
		var err error
		if port, err = strconv.ParseUint(match[3], 10, 16); err != nil || port == 0 {
			return "", errors.New("the port must be from 1 to 65535")
		}
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), nil
}

// spell returns the folder's address, to which stored keys are tied.
func (l location) spell(user string) string {
	root := "sftp://" + user + "@" + l.address + "/"
	if l.dir == "." {
		return root
	}
	return root + l.dir
}
