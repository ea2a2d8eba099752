package outbox

import (
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/caravan/caravan"
	"github.com/caravan/caravan/errorhandler"
)

const (
	maxName      = 255  // bytes between two slashes, on nearly every file system
	maxPath      = 4096 // bytes in a name with its subdirectories
	maxExtension = 32   // what is longer counts as a part of the stem
)

// wanted returns the name that a message asks for, unchecked, and whether it has
// that from the message it is a part of. It uses up the overruling header.
func (o *outbox) wanted(ex *caravan.Exchange) (name string, inherited bool, err error) {
	if value := ex.Header(caravan.HeaderOverruleFileName); value != nil {
		inherited = ex.Inherits(caravan.HeaderOverruleFileName)
		ex.SetHeader(caravan.HeaderOverruleFileName, nil)
		name, err = nameFrom(caravan.HeaderOverruleFileName, value)
		return name, inherited, err
	}
	if o.fileName != nil {
		name, err = evaluate("fileName", o.fileName, ex)
		return name, false, err
	}
	if value := ex.Header(caravan.HeaderFileName); value != nil {
		name, err = nameFrom(caravan.HeaderFileName, value)
		return name, ex.Inherits(caravan.HeaderFileName), err
	}
	return ex.ID(), false, nil
}

func evaluate(option string, template caravan.Expression, ex *caravan.Exchange) (string, error) {
	value, err := template.Evaluate(ex)
	if err != nil {
		return "", fmt.Errorf("%s: %w", option, err)
	}
	return nameFrom(option, value)
}

func nameFrom(origin string, value any) (string, error) {
	name, err := caravan.As[string](value)
	if err == nil && name == "" {
		err = caravan.ErrNoValue
	}
	if err != nil {
		return "", errorhandler.Permanent(fmt.Errorf("%s gives no file name: %w", origin, err))
	}
	return name, nil
}

// checked returns a wanted name as it will be written.
func (o *outbox) checked(name string) (string, error) {
	if o.flatten {
		name = name[strings.LastIndexAny(name, `/\`)+1:]
	}
	return o.confined(name)
}

// confined cleans a name that came from data, unless it could leave its directory.
func (o *outbox) confined(name string) (string, error) {
	fault := nameFault(name)
	if fault == "" && !o.folder.Remote && !filepath.IsLocal(name) {
		fault = "names a device or a stream on this system"
	}
	if fault != "" {
		return "", errorhandler.Permanent(fmt.Errorf("the file name %.80q %s", name, fault))
	}
	return path.Clean(name), nil
}

// nameFault applies the rules of Windows everywhere, as any server may run it.
func nameFault(name string) string {
	_, base := path.Split(name)
	switch {
	case len(name) > maxPath:
		return fmt.Sprintf("is longer than %d bytes", maxPath)
	case strings.Contains(name, "\x00"):
		return "holds a NUL character"
	case strings.Contains(name, `\`):
		return "holds a backslash; write directories with /"
	case base == "" || base == ".":
		return "names no file"
	case name[0] == '/' || hasDrive(path.Clean(name)):
		return "is absolute, and must stay inside the directory"
	}
	for segment := range strings.SplitSeq(name, "/") {
		if len(segment) > maxName {
			return fmt.Sprintf("has a part of more than %d bytes", maxName)
		}
		// Windows drops trailing dots and spaces, which makes ".. " mean "..".
		if segment != "" && segment != "." && strings.Trim(segment, ". ") == "" {
			return "could leave the directory"
		}
	}
	return ""
}

func hasDrive(name string) bool {
	return len(name) >= 2 && name[1] == ':' && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z'
}

// within is path.Join, except that an absolute name stands alone and that the two
// slashes of a Windows share survive.
func within(dir, name string) string {
	if strings.HasPrefix(name, "/") || hasDrive(name) && strings.HasPrefix(name[2:], "/") {
		dir, name = name, ""
	}
	joined := path.Join(dir, name)
	if strings.HasPrefix(dir, "//") {
		return "/" + joined
	}
	return joined
}

// markOf returns 60 bits of an id's hash, in characters that every file system keeps apart.
func markOf(id string) string {
	sum := sha256.Sum256([]byte(id))
	return strings.ToLower(base32.HexEncoding.EncodeToString(sum[:10])[:12])
}

// marked puts a mark before a name's extension, and shortens the stem so that
// the name without its directories has at most limit bytes.
func marked(name, mark string, limit int) string {
	dir, base := path.Split(name)
	stem, extension := cutExtension(base)
	if len(extension) > maxExtension {
		stem, extension = base, ""
	}
	if keep := max(0, limit-len(mark)-1-len(extension)); keep < len(stem) {
		for keep > 0 && !utf8.RuneStart(stem[keep]) {
			keep--
		}
		stem = stem[:keep]
	}
	return dir + stem + "-" + mark + extension
}

// cutExtension cuts before the last dot, unless that starts the name.
func cutExtension(base string) (stem, extension string) {
	if dot := strings.LastIndexByte(base, '.'); dot > 0 {
		return base[:dot], base[dot:]
	}
	return base, ""
}

func parseDoneFileName(template string) (string, error) {
	switch sample := fillDoneFileName(template, "a.b"); {
	case strings.Contains(sample, "${"):
		return "", errors.New("its only functions are ${file:name} and ${file:name.noext}")
	case strings.Contains(sample, "/") || nameFault(sample) != "":
		return "", errors.New("it must be a file name with no directory")
	case template == "${file:name}":
		return "", errors.New("that is the name of the file itself")
	}
	return template, nil
}

func fillDoneFileName(template, base string) string {
	stem, _ := cutExtension(base)
	return strings.NewReplacer("${file:name}", base, "${file:name.noext}", stem).Replace(template)
}

// doneName returns the name of a file's done file, or "" if it gets none.
func (o *outbox) doneName(name string) (string, error) {
	if o.doneFileName == "" {
		return "", nil
	}
	dir, base := path.Split(name)
	done, err := o.confined(dir + fillDoneFileName(o.doneFileName, base))
	if err != nil {
		return "", fmt.Errorf("doneFileName: %w", err)
	}
	if strings.EqualFold(done, name) {
		return "", errorhandler.Permanent(errors.New("doneFileName gives the name of the file itself"))
	}
	return done, nil
}
