package tokenizer

import (
	"cmp"
	"container/heap"
)

// joiner merges the bytes of one piece into tokens. The sender chooses how long a piece is, so
// candidates wait in a heap: rescanning the piece after each merge would take quadratic time.
type joiner struct {
	symbols []symbol
	queue   candidates
}

// symbol is a token in a list linked by index.
type symbol struct {
	token      int32 // absorbed, once the symbol is part of its left neighbour
	prev, next int
}

const absorbed = -1

// candidate is a merge that was possible at a position when it was queued.
type candidate struct {
	merge
	pair
	at int
}

func (j *joiner) appendTokens(tokens []int64, t *Tokenizer, piece []byte) []int64 {
	j.symbols = j.symbols[:0]
	for i, c := range piece {
		j.symbols = append(j.symbols, symbol{t.bytes[c], i - 1, i + 1})
	}
	for i := range piece {
		j.offer(t, i)
	}
	for len(j.queue) > 0 {
		best := heap.Pop(&j.queue).(candidate)
		if now, ok := j.pairAt(best.at); !ok || now != best.pair {
			continue
		}
		left := &j.symbols[best.at]
		right := &j.symbols[left.next]
		left.token, left.next, right.token = best.joined, right.next, absorbed
		if left.next < len(piece) {
			j.symbols[left.next].prev = best.at
		}
		j.offer(t, left.prev)
		j.offer(t, best.at)
	}
	for i := 0; i < len(piece); i = j.symbols[i].next {
		tokens = append(tokens, int64(j.symbols[i].token))
	}
	return tokens
}

func (j *joiner) pairAt(at int) (pair, bool) {
	if at < 0 || j.symbols[at].next == len(j.symbols) {
		return pair{}, false
	}
	return pair{j.symbols[at].token, j.symbols[j.symbols[at].next].token}, true
}

func (j *joiner) offer(t *Tokenizer, at int) {
	if p, ok := j.pairAt(at); ok {
		if m, ok := t.merges[p]; ok {
			heap.Push(&j.queue, candidate{m, p, at})
		}
	}
}

// candidates is a heap: the earliest learned merge first, then the leftmost.
type candidates []candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(a, b int) { c[a], c[b] = c[b], c[a] }
func (c *candidates) Push(x any)   { *c = append(*c, x.(candidate)) }

func (c candidates) Less(a, b int) bool {
	return cmp.Or(cmp.Compare(c[a].rank, c[b].rank), cmp.Compare(c[a].at, c[b].at)) < 0
}

func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
