package stage

import (
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
)

// account runs the cluster in place of root, as which PostgreSQL refuses to run.
const account = "postgres"

// A cluster is a PostgreSQL server that nobody else uses.
type cluster struct {
	programs string
	dir      string
	port     int
	password string
}

func startCluster() (_ *cluster, err error) {
	c := &cluster{password: rand.Text()}
	if c.programs, err = findPrograms(); err != nil {
		return nil, err
	}
	if c.port, err = freePort(); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp("", "crashtest-postgres-"); err != nil {
		return nil, err
	}
	if err := c.create(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.dir))
	}
	return c, nil
}

func findPrograms() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps them off the PATH
	if len(installed) == 0 {
		return "", errors.New("PostgreSQL is not installed: initdb is neither on the PATH nor in /usr/lib/postgresql")
	}
	return filepath.Dir(installed[len(installed)-1]), nil
}

// freePort stays below the ports that the system hands out, one of which a
// client could take while the server is down.
func freePort() (port int, err error) {
	for range 100 {
		port = 20000 + mathrand.IntN(10000) //nolint:gosec // any port will do
		var listener net.Listener
		if listener, err = net.Listen("tcp", loopback(port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, err
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func (c *cluster) create() error {
	passwordFile := filepath.Join(c.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(c.password), 0o644); err != nil { // the directory is private
		return err
	}
	if os.Geteuid() == 0 {
		owner, err := user.Lookup(account)
		if err != nil {
			return err
		}
		id, err := strconv.Atoi(owner.Uid)
		if err != nil {
			return err
		}
		if err := os.Chown(c.dir, id, -1); err != nil {
			return err
		}
	}
	err := c.run("initdb", "--username=crashtest", "--auth=password", "--pwfile="+passwordFile, "--encoding=UTF8", "--no-locale", "--no-sync")
	if err != nil {
		return err
	}
	return c.start()
}

func (c *cluster) start() error {
	return c.run("pg_ctl", "start", "--wait", "--log=log", fmt.Sprintf("--options=-h 127.0.0.1 -p %d -c unix_socket_directories=", c.port))
}

func (c *cluster) stop(mode string) error { return c.run("pg_ctl", "stop", "--wait", "--mode="+mode) }

func (c *cluster) run(program string, args ...string) error {
	words := append([]string{filepath.Join(c.programs, program), "--pgdata=" + filepath.Join(c.dir, "data")}, args...)
	if os.Geteuid() == 0 {
		words = append([]string{"runuser", "-u", account, "--"}, words...)
	}
	command := exec.Command(words[0], words[1:]...) //nolint:gosec // PostgreSQL's own programs
	command.Dir = c.dir
	if output, err := command.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
		return fmt.Errorf("%s %s: %w\n%s%s", program, args[0], err, output, log[max(0, len(log)-2000):])
	}
	return nil
}

func (c *cluster) connectionString(address string) string {
	return "postgres://crashtest:" + c.password + "@" + address + "/postgres?sslmode=disable"
}

func (c *cluster) Close() error { return errors.Join(c.stop("immediate"), os.RemoveAll(c.dir)) }
