package archive

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// HeadSize is enough to tell a file's type: a PDF's header may follow 1,024 bytes of junk.
const HeadSize = 1024 + 16

// A Visitor is shown each member. The member and its Head are valid until the visitor returns.
// It may pass the member's Bytes, with the same budget, to Walk or to another reader of containers.
type Visitor func(*Member)

// Member is one file in a container. Little more than its head is unpacked unless the visitor asks,
// with either Bytes or WriteTo, once. Whatever goes wrong then is recorded in the budget.
type Member struct {
	// Name is hostile text, and may be empty.
	Name string
	// Head is the first HeadSize bytes, or all of a shorter member. It is never empty.
	Head []byte

	budget *Budget
	stored []byte    // the whole content, if it lies in the container as it is
	rest   io.Reader // otherwise what follows Head, or nil if nothing does
	err    error
	head   [HeadSize]byte
}

var members = sync.Pool{New: func() any { return new(Member) }}

// Bytes returns the content, which must not be changed. With an error it is only the start,
// which is still worth inspecting but does not have the member's hash.
func (m *Member) Bytes() ([]byte, error) {
	if m.stored != nil {
		return m.stored, m.err
	}
	if m.rest != nil {
		m.rest = &capped{m.rest, m.budget.limits.MemberSize - int64(len(m.Head))}
	}
	var content bytes.Buffer
	_, err := m.WriteTo(&content)
	return content.Bytes(), err
}

// WriteTo streams the content to w, such as a hash. Limits.MemberSize does not apply.
func (m *Member) WriteTo(w io.Writer) (int64, error) {
	start := m.Head
	if m.stored != nil {
		start = m.stored
	}
	n, err := w.Write(start)
	if err != nil {
		return int64(n), err
	}
	var more int64
	if m.rest != nil {
		buffer := copyBuffers.Get().(*[32 << 10]byte)
		defer copyBuffers.Put(buffer)
		more, m.err = io.CopyBuffer(w, m.rest, buffer[:])
		m.rest = nil
	}
	return int64(n) + more, m.err
}

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// capped fails where there is more to read than it has left.
type capped struct {
	from io.Reader
	left int64
}

func (c *capped) Read(p []byte) (int, error) {
	n, err := c.from.Read(p)
	if int64(n) > c.left {
		return int(max(0, c.left)), TooLarge
	}
	c.left -= int64(n)
	return n, err
}

// Offer shows a member of another kind of container, such as a PDF, to visit, and charges it to the budget.
// It reports whether the budget admitted the member. If content fails with a Reason, that is the one recorded.
func (b *Budget) Offer(name string, content io.Reader, visit Visitor) bool {
	return b.offerStream(name, metered{content, b}, visit)
}

// offerStream is Offer for content that is charged elsewhere.
func (b *Budget) offerStream(name string, content io.Reader, visit Visitor) bool {
	return b.offer(name, visit, func(m *Member) {
		if m.Head, m.err = readHead(content, m.head[:]); m.err == nil && len(m.Head) == HeadSize {
			m.rest = content
		}
	})
}

// offerStored offers content with no copy. cut is the error if its end is missing.
func (b *Budget) offerStored(name string, content []byte, cut error, visit Visitor) bool {
	return b.offer(name, visit, func(m *Member) {
		b.bytes -= int64(len(content))
		m.Head, m.stored, m.err = content[:min(len(content), HeadSize)], content, cut
	})
}

func (b *Budget) offer(name string, visit Visitor, open func(*Member)) bool {
	if !b.admit(name) {
		return false
	}
	m := members.Get().(*Member)
	m.Name, m.budget = shorten(name), b
	if open(m); len(m.Head) > 0 {
		b.path = append(b.path, m.Name)
		visit(m)
		b.path = b.path[:len(b.path)-1]
	}
	if m.err != nil {
		b.fail(name, m.err)
	}
	*m = Member{}
	members.Put(m)
	return true
}

// readHead fills head. Unlike io.ReadFull it tells a short file from one that is cut short.
func readHead(from io.Reader, head []byte) ([]byte, error) {
	filled := 0
	for filled < len(head) {
		n, err := from.Read(head[filled:])
		filled += n
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return head[:filled], err
		}
	}
	return head[:filled], nil
}
