package reassembly

import (
	"slices"

	"weir/reassembly/http1"
)

type openTransaction struct {
	tx *http1.Transaction
	// previewed says, by side, whether a Guard has seen the head.
	previewed [2]bool
	received  [2]int64
}

// openTransactions are those that a session has under way. It is nil if there are none.
type openTransactions []openTransaction

func (o *openTransactions) all() []openTransaction {
	if o == nil {
		return nil
	}
	return *o
}

func (s *session) noteOpen(tx *http1.Transaction) {
	if s.open == nil {
		s.open = s.engine.spareOpen.Take()
	}
	*s.open = append(*s.open, openTransaction{tx: tx})
}

func (s *session) noteFinished(tx *http1.Transaction) {
	const maxSpareSize = 8
	if s.open == nil {
		return
	}
	if *s.open = slices.DeleteFunc(*s.open, func(o openTransaction) bool { return o.tx == tx }); len(*s.open) > 0 {
		return
	}
	if cap(*s.open) <= maxSpareSize {
		s.engine.spareOpen.Give(s.open)
	}
	s.open = nil
}
