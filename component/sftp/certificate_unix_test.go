//go:build unix

package sftp

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"os"
	"os/user"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/caravan/caravan/internal/sftptest"
)

const longAgo = 1_000_000_000

func certify(t *testing.T, authority ssh.Signer, key crypto.Signer, kind uint32, principal string, validBefore uint64) *ssh.Certificate {
	certificate := &ssh.Certificate{Key: signer(key).PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: validBefore}
	check(t, certificate.SignCert(rand.Reader, authority))
	return certificate
}

func certificateFile(t *testing.T, certificate *ssh.Certificate) string {
	return tempFile(t, string(ssh.MarshalAuthorizedKey(certificate)))
}

func authorityLine(address string, authority ssh.Signer) string {
	return "@cert-authority " + knownhosts.Normalize(address) + " " + keyLine(authority) + "\n"
}

func TestOpenSSHTakesAUserCertificateFromAFileOrTheAgent(t *testing.T) {
	t.Parallel()
	authority, me := signer(newEd25519()), must(user.Current()).Username
	server := startSSHD(t, newEd25519(), "TrustedUserCAKeys "+tempFile(t, keyLine(authority)+"\n"))
	uri := server.uri("hostKey=" + server.hostKey)
	for _, key := range []crypto.Signer{newEd25519(), must(rsa.GenerateKey(rand.Reader, 2048))} {
		certificate, ring := certify(t, authority, key, ssh.UserCert, me, ssh.CertTimeInfinity), keyring(t)
		check(t, ring.Add(agent.AddedKey{PrivateKey: key, Certificate: certificate}))
		byFile, certified := "&privateKeyFile="+keyFile(t, key, ""), "&certificateFile="+certificateFile(t, certificate)
		wantError(t, ping(t, filesOf(t, uri+byFile)), ErrLoginRefused)
		check(t, ping(t, filesOf(t, uri+byFile+certified)))
		check(t, ping(t, filesOf(t, uri+certified+"&agentSocket="+startAgent(t, keyring(t, newEd25519(), key)))))
		check(t, ping(t, filesOf(t, uri+"&agentKey="+fingerprint(signer(key))+"&agentSocket="+startAgent(t, ring))))
	}

	key := newEd25519()
	name := certificateFile(t, certify(t, authority, key, ssh.UserCert, me, longAgo))
	files := filesOf(t, uri+"&privateKeyFile="+keyFile(t, key, "")+"&certificateFile="+name)
	wantError(t, ping(t, files), nil, "certificateFile", "expired at 2001-09-09")
	check(t, os.Rename(certificateFile(t, certify(t, authority, newEd25519(), ssh.UserCert, me, ssh.CertTimeInfinity)), name))
	wantError(t, ping(t, files), nil, "which the endpoint does not have")
	check(t, os.Rename(certificateFile(t, certify(t, authority, key, ssh.UserCert, me, ssh.CertTimeInfinity)), name))
	check(t, ping(t, files))
}

func TestOpenSSHIsKnownByItsHostCertificate(t *testing.T) {
	t.Parallel()
	authority, key := signer(newEd25519()), newEd25519()
	for _, hostKey := range []crypto.Signer{newEd25519(), must(rsa.GenerateKey(rand.Reader, 2048))} {
		certificate := certify(t, authority, hostKey, ssh.HostCert, "127.0.0.1", ssh.CertTimeInfinity)
		server := startSSHD(t, hostKey, authorizing(t, key), "HostCertificate "+certificateFile(t, certificate))
		check(t, ping(t, filesOf(t, server.uri("privateKeyFile="+keyFile(t, key, "")+"&knownHostsFile="+tempFile(t, authorityLine(server.address, authority))))))
	}
}

func TestABadHostCertificateIsRefusedUnlessAKeyIsKnownByItself(t *testing.T) {
	t.Parallel()
	authority, revoked, key, other := signer(newEd25519()), signer(newEd25519()), newEd25519(), signer(newECDSA())
	rsaAuthority := signer(must(rsa.GenerateKey(rand.Reader, 2048)))
	weak := must(ssh.NewSignerWithAlgorithms(rsaAuthority.(ssh.AlgorithmSigner), []string{ssh.KeyAlgoRSA}))
	for fault, certificate := range map[string]*ssh.Certificate{
		"expired":          certify(t, authority, key, ssh.HostCert, "127.0.0.1", longAgo),
		"valid principals": certify(t, authority, key, ssh.HostCert, "another", ssh.CertTimeInfinity),
		"has type 1":       certify(t, authority, key, ssh.UserCert, "127.0.0.1", ssh.CertTimeInfinity),
		"no authorities":   certify(t, signer(newEd25519()), key, ssh.HostCert, "127.0.0.1", ssh.CertTimeInfinity),
		"revoked":          certify(t, revoked, key, ssh.HostCert, "127.0.0.1", ssh.CertTimeInfinity),
		"SHA-1":            certify(t, weak, key, ssh.HostCert, "127.0.0.1", ssh.CertTimeInfinity),
	} {
		b := newBank(t, sftptest.Config{HostKeys: []ssh.Signer{must(ssh.NewCertSigner(certificate, signer(key))), other}})
		at := b.proxy.Addr()
		known := authorityLine(at, authority) + authorityLine(at, revoked) + authorityLine(at, weak) + "@revoked * " + keyLine(revoked) + "\n"
		wantError(t, ping(t, filesOf(t, b.trusting("&knownHostsFile="+tempFile(t, known)))), ErrHostKeyRefused, fault, "hostKey="+fingerprint(signer(key)))
		wantCount(t, "passwords sent", b.Passwords(), 0)
		for _, plain := range []ssh.Signer{signer(key), other} {
			check(t, ping(t, filesOf(t, b.trusting("&knownHostsFile="+tempFile(t, known+b.knownLine(plain))))))
		}
	}
}

func TestAnAuthorityIsNotTakenForAHostKey(t *testing.T) {
	t.Parallel()
	authority := signer(newEd25519())
	b := newBank(t, sftptest.Config{HostKeys: []ssh.Signer{authority}})
	err := ping(t, filesOf(t, b.trusting("&knownHostsFile="+tempFile(t, "# the bank\r\n\n  "+authorityLine(b.proxy.Addr(), authority)))))
	if wantError(t, err, ErrHostKeyRefused, "no valid certificate"); strings.Contains(err.Error(), "changed") {
		t.Error(err)
	}
}
