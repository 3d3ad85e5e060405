package archive

import (
	"errors"
	"io"
	"slices"
)

// Limits bound the work on one container. Whoever opens its members in turn bounds the depth.
type Limits struct {
	Members int
	// TotalSize bounds the unpacked bytes.
	TotalSize int64
	// Ratio bounds the unpacked bytes for each byte of the container, once they pass 64 MiB.
	Ratio int64
}

// DefaultLimits admit the source of the Linux kernel.
func DefaultLimits() Limits {
	return Limits{Members: 250_000, TotalSize: 2 << 30, Ratio: 200}
}

// RatioFloor is the size up to which no ratio applies. Small files reach any honestly: a blank disk image, a table of zeros.
const RatioFloor = 64 << 20

// A Reason says why something was not inspected, or only in part. Its text is a stable name.
type Reason string

// The reasons.
const (
	Encrypted   Reason = "archive_encrypted"
	Damaged     Reason = "archive_damaged"
	Unsupported Reason = "archive_unsupported"
	TooMany     Reason = "archive_member_limit"
	TooLarge    Reason = "archive_size_limit"
	TooDense    Reason = "archive_ratio_limit"
)

func (r Reason) Error() string { return string(r) }

// Skip counts what was not inspected for one reason.
type Skip struct {
	Reason Reason
	Count  int
}

// Budget is what is left of the limits for one file. It is not safe for concurrent use.
type Budget struct {
	limits  Limits
	members int
	// bytes is what is left of granted.
	bytes, granted int64
	// outOfBytes is the limit that bytes stands for.
	outOfBytes Reason
	skips      []Skip
}

// NewBudget returns the budget for a container of the given size.
func NewBudget(limits Limits, size int64) *Budget {
	b := &Budget{limits: limits, members: limits.Members, bytes: limits.TotalSize, outOfBytes: TooLarge}
	if byRatio := max(RatioFloor, float64(size)*float64(limits.Ratio)); byRatio < float64(b.bytes) {
		b.bytes, b.outOfBytes = int64(byRatio), TooDense
	}
	b.granted = b.bytes
	return b
}

// Spent returns the bytes that have been charged, also for what yielded no member.
func (b *Budget) Spent() int64 { return b.granted - b.bytes }

// Exhaust ends the walk soon, when its members are no longer wanted.
func (b *Budget) Exhaust() { b.bytes = min(b.bytes, -1) }

// Skips lists what was not inspected so far. A file with any is not known to be clean.
func (b *Budget) Skips() []Skip { return b.skips }

func (b *Budget) skip(reason Reason) {
	if i := slices.IndexFunc(b.skips, func(s Skip) bool { return s.Reason == reason }); i >= 0 {
		b.skips[i].Count++
	} else {
		b.skips = append(b.skips, Skip{reason, 1})
	}
}

// fail records an error of reading. Whatever is not a Reason is damage.
func (b *Budget) fail(err error) {
	reason, named := errors.AsType[Reason](err)
	if !named {
		reason = Damaged
	}
	b.skip(reason)
}

// spend charges work that yields no bytes, and reports whether there was that much left.
func (b *Budget) spend(work int) bool {
	b.bytes -= int64(work)
	return b.bytes >= 0
}

// admit counts a member, and records the limit if there is no room for it.
func (b *Budget) admit() bool {
	switch {
	case b.members <= 0:
		b.skip(TooMany)
	case b.bytes < 0:
		b.skip(b.outOfBytes)
	default:
		b.members--
		return true
	}
	return false
}

// metered charges what is read through it.
type metered struct {
	io.Reader
	budget *Budget
}

func (m metered) Read(p []byte) (int, error) {
	if m.budget.bytes < 0 {
		return 0, m.budget.outOfBytes
	}
	n, err := m.Reader.Read(p[:min(int64(len(p)), m.budget.bytes+1)])
	m.budget.bytes -= int64(n)
	return n, err
}
