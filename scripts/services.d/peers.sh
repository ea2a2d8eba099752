# shellcheck shell=bash
# What bench/ compares Caravan with: Camel with its broker and database clients,
# on the newest JDK that is there, and rclone. They are only installed.

peers_install() {
	cp "$PARTS/camel/pom.xml" "$1"
	install_jars "$1" --activate-profiles bench
	if command -v micromamba >/dev/null; then
		micromamba create --quiet --yes --prefix "$1/rclone" --channel conda-forge rclone=1.73.3 9>&-
	else
		command -v rclone >/dev/null || install_packages rclone # Debian's is years older
	fi
}

peers_start() {
	local javac rclone
	javac=$(for javac in /usr/lib/jvm/*/bin/javac "$(command -v javac)"; do
		if [[ -x $javac ]]; then echo "$("$javac" -version) $(realpath "$javac")"; fi
	done | sort -V | tail -n 1 | cut -d' ' -f3-)
	rclone=$(PATH=$1/rclone/bin:$PATH command -v rclone)
	echo "{\"version\": 1, \"java\": \"${javac%c}\", \"classPath\": \"$1/lib/*\", \"rclone\": \"$rclone\"}" >"$1/service.json"
}
