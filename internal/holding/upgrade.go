package holding

import "context"

// groupNotes are those of format 1, whose log has only members.
const groupNotes = "g/"

// upgrade moves what those notes say to the log and the census, in one write. It
// returns a ledger that has read nothing but the new header.
func upgrade(ctx context.Context, old *ledger) (*ledger, error) {
	err := old.eachNote(ctx, groupNotes, func(number int64, r *reader) {
		old.census.set(number, true)
		old.logOpening(number, r.text(), r.text())
		if g := (&group{number: number, ticket: r.number(), by: r.text()}); g.ticket != 0 {
			old.logCompletion(g)
		}
		old.write(noteName(groupNotes, number), nil)
	})
	if err != nil {
		return nil, err
	}
	old.writePages()
	old.header.Version = formatVersion
	if err := old.Flush(ctx); err != nil {
		return nil, err
	}
	l := newLedger(old.Holder, old.claim)
	l.header, l.storedHeader = old.header, old.storedHeader
	return l, nil
}
