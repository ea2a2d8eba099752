package services

import "testing"

// A CamelInstallation is Apache Camel, ready to be run in a JVM of the caller's own.
type CamelInstallation struct {
	Java      string // the path of a JDK's java
	ClassPath string // Camel's libraries. scripts/services.d/camel/pom.xml lists the components
}

// Camel returns the Apache Camel that Caravan is compared with.
func Camel(t testing.TB) CamelInstallation {
	t.Helper()
	var camel CamelInstallation
	needFrom(t, "camel", readDescription, &camel) // no process of it runs between tests
	return camel
}
