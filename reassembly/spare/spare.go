// Package spare keeps one goroutine's used objects for reuse. Unlike a sync.Pool, it outlasts a collection.
package spare

// most bounds the memory that a burst leaves behind.
const most = 1024

// List holds objects that nothing else refers to. The zero List is empty.
type List[T any] struct{ items []*T }

// Take returns the latest object, as it was given, or else a new one.
func (l *List[T]) Take() *T {
	last := len(l.items) - 1
	if last < 0 {
		return new(T)
	}
	item := l.items[last]
	l.items[last], l.items = nil, l.items[:last]
	return item
}

// Give keeps an object, unless the list is full.
func (l *List[T]) Give(item *T) {
	if len(l.items) < most {
		l.items = append(l.items, item)
	}
}
