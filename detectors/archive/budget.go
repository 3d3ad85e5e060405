package archive

import (
	"errors"
	"io"
	"slices"
	"strings"
)

// Limits bound the work on one file and on all that is nested in it.
type Limits struct {
	// Depth counts containers within containers. A compressed tar is one.
	Depth   int
	Members int
	// MemberSize is the most of one member that is held in memory.
	MemberSize int64
	// TotalSize bounds the unpacked bytes.
	TotalSize int64
	// Ratio bounds the unpacked bytes for each byte of the outermost file, once they pass 64 MiB.
	Ratio int64
}

// DefaultLimits admit the source of the Linux kernel.
func DefaultLimits() Limits {
	return Limits{Depth: 8, Members: 250_000, MemberSize: 256 << 20, TotalSize: 2 << 30, Ratio: 200}
}

// Small files reach any ratio honestly: a blank disk image, a table of zeros.
const ratioFloor = 64 << 20

// A Reason says why something was not inspected, or only in part. Its text is a stable name.
type Reason string

// The reasons.
const (
	Encrypted   Reason = "archive_encrypted"
	Damaged     Reason = "archive_damaged"
	Unsupported Reason = "archive_unsupported"
	TooDeep     Reason = "archive_depth_limit"
	TooMany     Reason = "archive_member_limit"
	TooLarge    Reason = "archive_size_limit"
	TooDense    Reason = "archive_ratio_limit"
)

func (r Reason) Error() string { return string(r) }

// Skip counts what was not inspected for one reason.
type Skip struct {
	Reason Reason
	// Path names the first such member, from the outermost container inwards. It is hostile text,
	// and is empty for the outermost file itself.
	Path  string
	Count int
}

// Budget is what is left of the limits for one file. It is not safe for concurrent use.
type Budget struct {
	limits  Limits
	members int
	bytes   int64
	// outOfBytes is the limit that bytes stands for.
	outOfBytes Reason
	path       []string
	skips      []Skip
}

// NewBudget returns the budget for an outermost file of the given size.
func NewBudget(limits Limits, size int64) *Budget {
	b := &Budget{limits: limits, members: limits.Members, bytes: limits.TotalSize, outOfBytes: TooLarge}
	if byRatio := max(ratioFloor, float64(size)*float64(limits.Ratio)); byRatio < float64(b.bytes) {
		b.bytes, b.outOfBytes = int64(byRatio), TooDense
	}
	return b
}

// Skips lists what was not inspected so far. A file with any is not known to be clean.
func (b *Budget) Skips() []Skip { return b.skips }

// Skip records that the named member of the current container was not inspected.
// An empty name stands for the container.
func (b *Budget) Skip(name string, reason Reason) {
	if i := slices.IndexFunc(b.skips, func(s Skip) bool { return s.Reason == reason }); i >= 0 {
		b.skips[i].Count++
		return
	}
	path := b.path
	if name != "" {
		path = append(slices.Clip(path), shorten(name))
	}
	b.skips = append(b.skips, Skip{reason, strings.Join(path, "/"), 1})
}

// fail records an error of reading. Whatever is not a limit is damage.
func (b *Budget) fail(name string, err error) {
	reason, named := errors.AsType[Reason](err)
	if !named {
		reason = Damaged
	}
	b.Skip(name, reason)
}

// admit counts a member, and records the limit if there is no room for it.
func (b *Budget) admit(name string) bool {
	switch {
	case len(b.path) >= b.limits.Depth:
		b.Skip(name, TooDeep)
	case b.members <= 0:
		b.Skip(name, TooMany)
	case b.bytes < 0:
		b.Skip(name, b.outOfBytes)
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

// shorten keeps the end of a long name, which has the extension.
func shorten(name string) string { return name[max(0, len(name)-255):] }
