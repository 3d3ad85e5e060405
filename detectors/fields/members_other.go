//go:build !amd64

package fields

// members has a bit for each member among the first bytes of b, up to a block of them.
func (s *charSet) members(b []byte) uint64 { return s.membersOneByOne(b) }
