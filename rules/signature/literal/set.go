package literal

// MinLong is the length from which a pattern is cheap to look for anywhere.
const MinLong = 6

// StartSize is how many bytes count as the start of some data.
const StartSize = 32

// Pattern is a member of a Set.
type Pattern struct {
	*Needle
	// If Depth is set, the pattern matters only if it lies within data[Offset:Depth].
	Offset, Depth int
}

// AtStart reports whether the pattern is found by ScanStart instead of Scan.
func (p *Pattern) AtStart() bool { return len(p.Text) < MinLong && 0 < p.Depth && p.Depth <= StartSize }

// Set finds which of many patterns may stand in some data. It never misses one, may
// report one more than once, and may report one whose end the data cuts off.
// It is safe for concurrent use.
//
// The longer a pattern, the fewer places must be tried: long ones are found through a
// hash of the bytes at every fourth or second place, short ones by vector instructions.
type Set struct {
	strided      []*strided
	short, start *short
}

// overlap is how far before new data a Scan begins: the most that a strided table needs to see, less one.
const overlap = 10

// NewSet returns a Set that reports patterns by their index.
func NewSet(patterns []Pattern) *Set {
	var long, medium, brief, atStart []int32
	for i := range patterns {
		switch p := &patterns[i]; {
		case len(p.Text) > overlap:
			long = append(long, int32(i))
		case len(p.Text) >= MinLong:
			medium = append(medium, int32(i))
		case p.AtStart():
			atStart = append(atStart, int32(i))
		default:
			brief = append(brief, int32(i))
		}
	}
	s := &Set{short: newShort(patterns, brief), start: newShort(patterns, atStart)}
	if len(long) > 0 {
		s.strided = append(s.strided, newStrided(patterns, long, 8, 4))
	}
	if len(medium) > 0 {
		s.strided = append(s.strided, newStrided(patterns, medium, 5, 2))
	}
	return s
}

// Scan appends the patterns in data, except those that ScanStart finds. If data has grown
// since an earlier Scan, from is the length that it had then.
func (s *Set) Scan(found []int32, data []byte, from int) []int32 {
	from = max(from-overlap, 0)
	for _, table := range s.strided {
		found = table.scan(found, data, from)
	}
	if s.short != nil {
		found = s.short.scan(found, data[from:])
	}
	return found
}

// ScanStart appends the patterns that are tied to the start of data.
func (s *Set) ScanStart(found []int32, data []byte) []int32 {
	if s.start == nil {
		return found
	}
	return s.start.scan(found, data[:min(len(data), StartSize)])
}
