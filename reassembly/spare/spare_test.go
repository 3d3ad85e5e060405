package spare

import "testing"

func TestListReturnsTheLatestAndKeepsNoMoreThanItsLimit(t *testing.T) {
	var list List[int]
	for n := 1; n <= 2*most; n++ {
		list.Give(new(n))
	}
	for want := most; want >= 0; want-- {
		if got := *list.Take(); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	}
}
