#!/bin/sh
# Makes the keys and messages in this folder with GnuPG. The keys protect nothing.
set -eu
cd "$(dirname "$0")"
GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill gpg-agent; rm -rf "$GNUPGHOME"' EXIT
echo 's2k-count 65536' >"$GNUPGHOME/gpg-agent.conf" # quick to unlock

# Times are fixed and past, so that no test depends on the clock.
at() { time=$1; shift; gpg --batch --yes --quiet --trust-model always --pinentry-mode loopback --faked-system-time "${time}T000000!" "$@"; }
fingerprint() { gpg --with-colons --list-keys "=$1" | awk -F: '/^fpr/ { print $10; exit }'; }
key() { # name, passphrase, signing algorithm, encryption algorithm, expiry
	at 20200101 --passphrase "$2" --quick-generate-key "$1" "$3" sign "$5"
	at 20200101 --passphrase "$2" --quick-add-key "$(fingerprint "$1")" "$4" encr "$5"
}
message() { name=$1; shift; printf 'one\ntwo\nthree\n' | at 20200601 --passphrase 'open sesame' --output "$name" "$@"; }

key us 'open sesame' ed25519 cv25519 never
key bank '' rsa2048 rsa2048 never
key stranger '' ed25519 cv25519 never
key expired '' ed25519 cv25519 1y
key revoked '' ed25519 cv25519 never
key weak '' dsa1024 elg1024 never
key oldsubkey '' ed25519 cv25519 never
at 20200101 --passphrase '' --quick-add-key "$(fingerprint oldsubkey)" ed25519 sign 1y

message signed.pgp -r =us -u =bank --sign --encrypt
message signed.asc -r =us -u =bank --sign --encrypt --armor
message uncompressed.pgp -r =us -u =bank --sign --encrypt -z 0
message bzip2.pgp -r =us -u =bank --sign --encrypt --compress-algo bzip2
message hidden-recipient.pgp -r =stranger -R =us -u =bank --sign --encrypt
message two-signers.pgp -r =us -u =stranger -u =bank --sign --encrypt
message sha1.pgp -r =us -u =bank --sign --encrypt --digest-algo SHA1
message unsigned.pgp -r =us --encrypt
message no-integrity.pgp -r =us --encrypt --rfc2440 --cipher-algo AES
message to-stranger.pgp -r =stranger -u =bank --sign --encrypt
message only-signed.pgp -u =bank --sign -z 0
message clear-signed.asc -u =bank --clear-sign
for signer in us stranger expired revoked oldsubkey; do
	message "by-$signer.pgp" -r =us -u "=$signer" --sign --encrypt
done

sed 's/^:-/-/' "$GNUPGHOME/openpgp-revocs.d/$(fingerprint revoked).rev" | gpg --batch --quiet --import
for name in us bank stranger expired revoked weak oldsubkey; do
	gpg --armor --export "=$name" >"$name.pub.asc"
done
gpg --export =bank >bank.pub.pgp
at 20200601 --passphrase '' --export-secret-keys =bank >bank.secret.pgp
at 20200601 --passphrase 'open sesame' --armor --export-secret-keys =us >us.secret.asc
at 20200601 --passphrase 'open sesame' --armor --export-secret-subkeys =us >us.subkeys.asc
