package strictyaml

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse returns the root of the single YAML document in data. name is the file's name in findings.
// Parse fails only if nothing can be decoded. Problems with single values are collected during
// decoding, and returned by [Value.Err].
func (f Format) Parse(name string, data []byte) (Value, error) {
	if len(data) > f.MaxBytes {
		return Value{}, f.refuse(f.Codes.TooLarge, name, 0,
			fmt.Sprintf("the %s file is larger than the limit of %d KiB", f.Kind, f.MaxBytes>>10),
			"check that this is the right file, or shorten it")
	}
	text, err := f.text(name, data)
	if err != nil {
		return Value{}, err
	}
	text = rewriteJSONEscapes(text)
	top, second, err := documents(text)
	switch {
	case err != nil:
		return Value{}, f.syntaxError(name, text, err)
	case second != nil:
		return Value{}, f.refuse(f.Codes.Invalid, name, second.Line, "a second YAML document starts here",
			"remove the --- line, so that the file is one document")
	case top == nil:
		return Value{}, f.refuse(f.Codes.Invalid, name, 1, "the "+f.Kind+" file is empty", f.Create)
	}
	root := Value{doc: &document{format: f, name: name}, node: top, Line: top.Line}
	if err := checkDocument(root, text); err != nil {
		return Value{}, err
	}
	return root, nil
}

// text decodes data as text, and refuses the characters that the YAML library would reject without
// a line number. It also refuses the separators that YAML treats as line breaks and editors do not,
// since they could hide a setting in a comment.
func (f Format) text(name string, data []byte) (string, error) {
	const save = "save the file as UTF-8 text"
	data, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", f.refuse(f.Codes.Invalid, name, 1, "the file is not text: "+err.Error(), save)
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n")
	line := 1
	for i, r := range text {
		switch {
		case r == '\n':
			line++
		case r == 0:
			return "", f.refuse(f.Codes.Invalid, name, line, "the file holds a NUL byte", save)
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD"):
			return "", f.refuse(f.Codes.Invalid, name, line, fmt.Sprintf("the byte 0x%02X is not valid UTF-8", text[i]), save)
		case unicode.IsControl(r) && r != '\t', r == '\u2028', r == '\u2029', r == '\uFEFF', r == '\uFFFE', r == '\uFFFF':
			return "", f.refuse(f.Codes.Invalid, name, line, fmt.Sprintf("the line holds the invisible character %U", r), "remove it")
		}
	}
	return text, nil
}

// documents returns the content of the first non-empty document, and the second non-empty document
// if there is one. Empty documents are skipped, since a stray --- loses no setting.
func documents(text string) (top, second *yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return top, nil, nil
		} else if err != nil {
			return nil, nil, err
		}
		switch content := doc.Content[0]; {
		case isNull(content):
		case top != nil:
			return top, &doc, nil
		default:
			top = content
		}
	}
}

func isNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag == "!!null" && n.Style == 0
}
