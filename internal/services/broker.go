package services

import (
	"crypto/rand"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// A BrokerKind is a broker's name in scripts/services.
type BrokerKind string

// The brokers that scripts/services runs.
const (
	KindKafka    BrokerKind = "kafka"
	KindActiveMQ BrokerKind = "activemq"
	KindRabbitMQ BrokerKind = "rabbitmq"
)

// A Broker is a running message broker. Addresses are host:port.
type Broker struct {
	Addr      string // no TLS, and no login except on RabbitMQ, which always wants one
	TLSAddr   string // the same with TLS
	LoginAddr string // no TLS; refuses a client that does not log in. Kafka takes SASL PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512

	User, Password string
	CAFile         string // the authority, in PEM, that signed the certificate at TLSAddr

	OpenWireAddr string // ActiveMQ's, for a JMS client
	ClassPath    string // Kafka's and ActiveMQ's Java libraries, with their clients
}

// Kafka returns the broker that all tests share. It has no topics: create them.
func Kafka(t testing.TB) Broker {
	t.Helper()
	return sharedBroker(t, KindKafka)
}

// ActiveMQ returns the broker that all tests share. Its scheduler is on.
func ActiveMQ(t testing.TB) Broker {
	t.Helper()
	return sharedBroker(t, KindActiveMQ)
}

// RabbitMQ returns the broker that all tests share.
func RabbitMQ(t testing.TB) Broker {
	t.Helper()
	return sharedBroker(t, KindRabbitMQ)
}

// FindBroker returns a shared broker to a program that is not a test.
func FindBroker(kind BrokerKind) (Broker, error) {
	s, err := findBrokerService(kind)
	return s.at(s.Port), err
}

// UniqueName returns a name for a topic, queue or group that no other test uses.
func UniqueName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:12]) }

// A brokerService is what scripts/services says of a broker.
type brokerService struct {
	kind           BrokerKind
	Port           int
	User, Password string
	Ready          string // what the broker prints once it serves
}

func sharedBroker(t testing.TB, kind BrokerKind) Broker {
	t.Helper()
	s := brokerService{kind: kind}
	need(t, string(kind), &s)
	return s.at(s.Port)
}

func findBrokerService(kind BrokerKind) (brokerService, error) {
	s := brokerService{kind: kind}
	err := Find(string(kind), &s)
	return s, err
}

func (s brokerService) file(name string) string { return filepath.Join(stateDir, string(s.kind), name) }

// at describes a broker by its first port. scripts/services.d/brokers.sh has the layout.
func (s brokerService) at(port int) Broker {
	b := Broker{
		Addr: loopback(port), TLSAddr: loopback(port + 1), LoginAddr: loopback(port + 2),
		User: s.User, Password: s.Password, CAFile: s.file("ca.pem"),
	}
	if s.kind != KindRabbitMQ {
		b.ClassPath = s.file("lib/*")
	}
	if s.kind == KindActiveMQ {
		b.OpenWireAddr = loopback(port + 3)
	}
	return b
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
