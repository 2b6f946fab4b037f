// The pictures of pictures.py, drawn from their data. Each file in drawing/ adds to DRAWERS.

/** By the name of its class, a function from a picture and its `Words` to what stands beneath the caption. */
const DRAWERS = {};
const MENTION = /\{account (\d+)\}/g;

/** A picture's own words, with its mentions of accounts spelled out. Text from the logs never passes through here. */
class Words {
  constructor(people, accounts) {
    Object.assign(this, { people, accounts });
  }

  text(words) {
    return words.replace(MENTION, (_, at) => this.people.name(this.accounts[at]));
  }

  linked(words) {
    return words.split(MENTION).map((part, at) => (at % 2 ? this.people.brief(this.accounts[part]) : part));
  }
}

function figure(picture, people) {
  const words = new Words(people, picture.accounts);
  const title = make("strong", {}, words.linked(picture.title), picture.about && [" ", make("bdi", {}, picture.about)]);
  const drawn = make(
    `figure.picture.${picture.type.toLowerCase()}${picture.peers ? ".peers" : ""}`,
    {},
    make("figcaption", {}, title, make("span", {}, words.linked(picture.caption))),
    DRAWERS[picture.type](picture, words),
  );
  for (const part of drawn.querySelectorAll("svg, .cells")) part.ariaLabel ??= title.textContent;
  return drawn;
}

const gallery = (pictures, people) =>
  pictures?.length > 0 &&
  make(
    "div.gallery",
    {},
    pictures.map((picture) => figure(picture, people)),
  );

/** Draws the pictures that a page carries with it. */
function drawGalleries(people = new People()) {
  for (const place of document.querySelectorAll("[data-pictures]"))
    place.replaceWith(gallery(JSON.parse(place.dataset.pictures), people) || "");
}
