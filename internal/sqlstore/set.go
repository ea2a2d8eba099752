package sqlstore

import (
	"bytes"
	"cmp"
	"slices"
)

// A set is operations of one kind on different keys of one space, in order of
// key. They share their statements.
type set []*operation

// The kinds of operation, in the order in which a group runs them.
const (
	ownStatements = iota
	edits         // before bids, which then find free what was released beside them
	bids
)

func (op *operation) kind() int {
	switch {
	case op.edit != nil:
		return edits
	case op.bid != nil:
		return bids
	}
	return ownStatements
}

// inSetOrder brings together what can share statements.
func inSetOrder(a, b *operation) int {
	if order := cmp.Compare(a.kind(), b.kind()); order != 0 {
		return order
	}
	return a.key.compare(b.key)
}

// firstSet is the start of a group that is in set order.
func firstSet(group []*operation) set {
	n := 1
	for ; n < len(group); n++ {
		a, b := group[n-1], group[n]
		if a.kind() == ownStatements || a.kind() != b.kind() || a.apart || b.apart ||
			!bytes.Equal(a.key.space, b.key.space) || bytes.Equal(a.key.name, b.key.name) {
			break
		}
	}
	return group[:n]
}

// run leaves a refusal in each operation that has met one.
func (ops set) run(tx *session) error {
	for _, op := range ops {
		op.refusal = nil
	}
	switch ops[0].kind() {
	case edits:
		return tx.applyEdits(ops)
	case bids:
		return tx.takeLeases(ops)
	}
	err := ops[0].run(tx)
	if isRefusal(err) {
		ops[0].refusal, err = err, nil
	}
	return err
}

func (ops set) space() []byte { return ops[0].key.space }

// names lists those of the operations that are wanted, or of all.
func (ops set) names(wanted func(*operation) bool) []any {
	var names []any
	for i, op := range ops {
		if wanted == nil || wanted(op) {
			names = append(slices.Grow(names, len(ops)-i), op.key.name)
		}
	}
	return names
}

func (ops set) named(name []byte) *operation {
	if i, found := slices.BinarySearchFunc(ops, name, func(op *operation, name []byte) int { return bytes.Compare(op.key.name, name) }); found {
		return ops[i]
	}
	return nil
}
