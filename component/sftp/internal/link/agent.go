package link

import (
	"context"
	"fmt"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// agentKeys returns the chosen keys of the agent, which signs with them until leave is called.
func (c Credentials) agentKeys(ctx context.Context) (keys []ssh.Signer, leave func(), err error) {
	socket, err := new(net.Dialer).DialContext(ctx, "unix", c.AgentSocket)
	if err != nil {
		return nil, nil, c.agentFailure(ctx, err)
	}
	leave = func() { _ = socket.Close() }
	defer context.AfterFunc(ctx, leave)()
	all, err := agent.NewClient(socket).Signers()
	if err != nil {
		err = c.agentFailure(ctx, err)
	} else {
		keys, err = c.choose(all)
	}
	if err != nil {
		leave()
		return nil, nil, err
	}
	return keys, leave, nil
}

func (c Credentials) agentFailure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return failure(ErrConnection, "while asking the SSH agent at %s for its keys: %v", c.AgentSocket, err)
}

func (c Credentials) choose(all []ssh.Signer) (chosen []ssh.Signer, err error) {
	var held []string
	for _, signer := range all {
		// The agent's own type for a key hides that it is a certificate.
		key, err := ssh.ParsePublicKey(signer.PublicKey().Marshal())
		if err != nil {
			continue // of a type that we could not log in with
		}
		fingerprint := ssh.FingerprintSHA256(plainKey(key))
		if held = append(held, fingerprint); c.AgentKey == "" || c.AgentKey == fingerprint {
			chosen = append(chosen, signer)
		}
	}
	switch {
	case len(held) == 0:
		return nil, fmt.Errorf("the SSH agent at %s holds no keys", c.AgentSocket)
	case len(chosen) == 0:
		return nil, fmt.Errorf("option %s: the SSH agent at %s holds only %s", c.Option("agentKey"), c.AgentSocket, strings.Join(held, ", "))
	}
	return chosen, nil
}
