// Package lazy keeps work out of package initialisation, which every detector's process repeats.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a constant expression when it is first called.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
