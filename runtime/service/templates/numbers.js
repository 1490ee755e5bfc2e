// Numbers as people type them. Nothing is guessed: a misread amount changes the prediction.

// What a number looks like with each decimal mark. Its thousands may be marked by the other, or by spaces.
const FORMS = [[".", ","], [",", "."]].map(([mark, other]) => {
  const grouped = `[1-9]\\d{0,2}(?<group>[${other}'’\\s])\\d{3}(?:\\k<group>\\d{3})*(?:[${mark}]\\d+)?`;
  const bare = `(?:\\d+(?:[${mark}]\\d*)?|[${mark}]\\d+)(?:e[+-]?\\d+)?`;
  return { mark, pattern: new RegExp(`^[+-]?(?:${grouped}|${bare})$`, "i") };
});

// The numbers that a text can mean, the largest in size first: none, one, or two as with 18.000.
export function readings(typed) {
  const text = typed.normalize("NFKC").replace("−", "-");
  const numbers = FORMS.filter(({ pattern }) => pattern.test(text)).map(({ mark }) =>
    Number(text.replace(new RegExp(`[^\\de+${mark}-]`, "gi"), "").replace(",", ".")),
  );
  return [...new Set(numbers)].sort((one, other) => Math.abs(other) - Math.abs(one));
}

// A text that has only this number as its reading.
export function written(number) {
  return readings(`${number}`).length > 1 ? `${number}0` : `${number}`;
}
