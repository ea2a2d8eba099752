# shellcheck shell=bash
# Apache Camel is only installed: tests run JVMs of their own.

camel_install() {
	cp "$PARTS/camel/pom.xml" "$1"
	install_jars "$1"
}

camel_start() {
	echo "{\"version\": 1, \"java\": \"$(command -v java)\", \"classPath\": \"$1/lib/*\"}" >"$1/service.json"
}
