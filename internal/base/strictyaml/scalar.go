package strictyaml

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Raw returns the text of v, which may be empty if it is quoted.
func (v Value) Raw() (string, bool) {
	switch {
	case v.node.Kind != yaml.ScalarNode:
		v.wrongKind("text", `write one value, in quotes if it holds ": " or starts with [ or {`)
	case isNull(v.node) && (v.Key != "" || v.node.Value == ""):
		v.Invalid(v.label()+" has no value", "give it a value, or remove it")
	case strings.Contains(v.node.Value, "\x00"):
		v.Invalid(v.label()+" holds a NUL character", "remove it, or use single quotes to keep a backslash")
	default:
		return v.node.Value, true
	}
	return "", false
}

// Text returns the text of v, which must not be blank.
func (v Value) Text() (string, bool) {
	text, ok := v.Raw()
	if ok && strings.TrimSpace(text) == "" {
		v.Invalid(v.label()+" is empty", "give it a value, or remove it")
		return "", false
	}
	return text, ok
}

// Bool returns v as true or false. Words such as yes and on are refused, since
// YAML's versions disagree about them.
func (v Value) Bool() bool {
	if v.node.Kind != yaml.ScalarNode {
		v.wrongKind("true or false", "write true or false")
		return false
	}
	text, ok := v.Text()
	set := strings.EqualFold(text, "true")
	if ok && !set && !strings.EqualFold(text, "false") {
		v.Invalid(fmt.Sprintf("%s cannot be %s", v.label(), Quote(text)), "write true or false")
	}
	return set
}

// Count returns v as a whole number of at least 1.
func (v Value) Count() int {
	text, ok := v.Text()
	n, whole := decimal(text)
	if ok && (!whole || n < 1 || n > math.MaxInt32) {
		v.Invalid(fmt.Sprintf("%s is %s, not a whole number from 1 to %d", v.label(), Quote(text), math.MaxInt32),
			"write a number such as 3; this limit cannot be switched off")
	}
	return int(n)
}

// Size returns v as a number of bytes, which must be at least minimum.
func (v Value) Size(minimum int64) int64 {
	text, ok := v.Text()
	n, isSize := ParseSize(text)
	if ok && (!isSize || n < minimum) {
		v.Invalid(fmt.Sprintf("%s is %s, not a size of %d or more bytes", v.label(), Quote(text), minimum),
			"write a whole number of bytes or of a unit, such as 1048576, 500KB or 1MiB")
	}
	return n
}

// ParseSize parses a whole number with an optional unit, such as 1048576 or 1MiB.
func ParseSize(text string) (bytes int64, ok bool) {
	suffix := strings.TrimLeft(text, "0123456789")
	n, whole := decimal(strings.TrimSuffix(text, suffix))
	scale := unit(strings.TrimPrefix(suffix, " "))
	return n * scale, whole && scale != 0 && n <= math.MaxInt64/scale
}

// FormatSize formats a size in the largest unit that divides it.
func FormatSize(bytes int64) string {
	for _, name := range []string{"GiB", "GB", "MiB", "MB", "KiB", "KB"} {
		if scale := unit(name); bytes%scale == 0 {
			return fmt.Sprint(bytes/scale, name)
		}
	}
	return fmt.Sprint(bytes, "B")
}

func unit(name string) int64 {
	switch strings.ToLower(name) {
	case "", "b":
		return 1
	case "kb":
		return 1e3
	case "mb":
		return 1e6
	case "gb":
		return 1e9
	case "kib":
		return 1 << 10
	case "mib":
		return 1 << 20
	case "gib":
		return 1 << 30
	}
	return 0
}

// decimal parses a number without leading zeros. 010 is refused, because it is eight to some YAML
// readers and ten to others.
func decimal(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == text
}

// Duration returns v as a length of time above zero.
func (v Value) Duration() time.Duration {
	text, ok := v.Text()
	d, err := time.ParseDuration(text)
	if ok && (err != nil || d <= 0) {
		v.Invalid(fmt.Sprintf("%s is %s, not a time above zero with a unit", v.label(), Quote(text)),
			"write a time such as 90s, 10m or 1h30m; this limit cannot be switched off")
	}
	return d
}
