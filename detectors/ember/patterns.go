package ember

import (
	"bytes"
	"strings"
	"sync"
)

const patternCount = 77

// The patterns that are shapes, not texts.
const (
	patternWallet = 15
	patternEmail  = 32 // the makers gave it the pattern of a MAC address
	patternPath   = 38
	patternIPv4   = 49
	patternIPv6   = 50
	patternMAC    = 53
)

// pattern is one of the makers' regular expressions. It matches a string that holds one of its texts.
type pattern struct {
	// about names a pattern that is more than its one text.
	about   string
	texts   []string
	anyCase bool
	// context, if any, must accept what stands before and after the text.
	context func(before, after []byte) bool
}

func exactly(text string) pattern { return pattern{texts: []string{text}} }

func anyCase(text string) pattern { return pattern{texts: []string{text}, anyCase: true} }

// patterns is in the order of the makers' names for them, and keeps their misspellings.
func patterns() [patternCount]pattern {
	return [...]pattern{
		{texts: []string{"click"}, anyCase: true, context: notFirst},
		exactly("/EmbeddedFile"), exactly("/FlateDecode"), exactly("/URI"), exactly("/bin/"), exactly("/dev/"),
		exactly("/proc/"), exactly("/tmp/"), exactly("/usr/"), anyCase("<script"), exactly("Invoke-Command"),
		exactly("Invoke-Expression"), exactly("Start-process"), anyCase("base64"),
		{about: "an alphabet like that of base64", texts: []string{"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"}, context: ninesThenSlash},
		patternWallet: {about: "something like a Bitcoin address"},
		anyCase("cache"), anyCase("certificate"), anyCase("clipboard"), anyCase("command"), anyCase("connect"),
		anyCase("cookie"), anyCase("create"), exactly("crypt"), anyCase("debug"), anyCase("decode"), anyCase("delete"),
		anyCase("desktop"), anyCase("directory"), anyCase("disk"), exactly("!This program "), anyCase("download"),
		patternEmail: {about: "a MAC address"},
		anyCase("encode"), anyCase("enum"), anyCase("environment"), anyCase("exit"), anyCase("file"),
		patternPath: {about: "a path on C:/"},
		anyCase("ftp:"), anyCase("get /"), anyCase("hidden"), anyCase("hostname"), anyCase("html"), anyCase("http/"),
		anyCase("http://"), anyCase("https://"), anyCase("install"), anyCase("internet"),
		patternIPv4: {about: "an IPv4 address"},
		patternIPv6: {about: "an IPv6 address"},
		anyCase("javascript"), anyCase("keyboard"),
		patternMAC: {about: "a MAC address"},
		anyCase("memory"), anyCase("module"), anyCase("mutex"), anyCase("onclick"), anyCase("password"), anyCase("post /"),
		anyCase("powershell"), anyCase("privilege"), anyCase("process"),
		{about: "a registry key", texts: []string{"KHEY_", "KHLM", "HKCU"}, context: startsWord},
		anyCase("remote"), anyCase("resource"), anyCase("security"), anyCase("service"), anyCase("shell"), anyCase("snapshot"),
		anyCase("system"), anyCase("thread"), anyCase("token"),
		{about: "a URL", texts: []string{"http://", "https://", "ftp://"}, context: opensURL},
		anyCase("user-agent"), anyCase("wallet"), anyCase("window"),
	}
}

func notFirst(before, _ []byte) bool { return len(before) > 0 }

// ninesThenSlash is what the makers' unescaped "9+/" asks for.
func ninesThenSlash(_, after []byte) bool { return peek(bytes.TrimLeft(after, "9"), 0) == '/' }

func startsWord(before, _ []byte) bool { return !isWord(before, len(before)-1) }

func opensURL(before, after []byte) bool {
	return startsWord(before, after) && len(after) > 0 && (isWord(after, 0) || strings.IndexByte("-.~:?#[]@!$&'()*+,;=", after[0]) >= 0)
}

const (
	// Every text has at least prefixSize bytes.
	prefixSize = 4
	slotBits   = 14
)

type literal struct {
	text    []byte
	number  int
	pattern *pattern
}

// literalIndex finds all texts in one pass, by a hash of their first bytes that ignores letter case.
type literalIndex struct {
	// slots holds an index into buckets, whose first is empty.
	slots   [1 << slotBits]uint8
	buckets [][]literal
}

func slotOf(prefix []byte) uint32 {
	return (le.Uint32(prefix) | 0x20202020) * 0x9e3779b1 >> (32 - slotBits)
}

var literals = sync.OnceValue(func() *literalIndex {
	index := &literalIndex{buckets: make([][]literal, 1)}
	for number, p := range patterns() {
		for _, text := range p.texts {
			slot := &index.slots[slotOf([]byte(text))]
			if *slot == 0 {
				*slot, index.buckets = uint8(len(index.buckets)), append(index.buckets, nil)
			}
			index.buckets[*slot] = append(index.buckets[*slot], literal{[]byte(text), number, &p})
		}
	}
	return index
})

// next returns the first place in s, from at on, where a text may start, or -1.
// It counts the characters up to and including that place, but never the last prefixSize-1.
//
//go:noinline
func (index *literalIndex) next(s []byte, at int, counts *[256]int) int {
	for ; at >= 0 && at < len(s)-(prefixSize-1); at++ {
		counts[s[at]]++
		if index.slots[slotOf(s[at:at+prefixSize:len(s)])] != 0 {
			return at
		}
	}
	return -1
}

func (c *stringCensus) tryLiterals(s []byte, at int) {
	for _, l := range c.index.buckets[c.index.slots[slotOf(s[at:])]] {
		end := at + len(l.text)
		if end > len(s) {
			continue
		}
		p, found := l.pattern, s[at:end]
		if (p.anyCase && bytes.EqualFold(found, l.text) || bytes.Equal(found, l.text)) && (p.context == nil || p.context(s[:at], s[end:])) {
			c.match(l.number)
		}
	}
}
