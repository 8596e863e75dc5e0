"""Synthetic products with near variants, and titles as another shop would write them.

A product is a list of titles: the catalogue's, then the shop's.
"""

import random
import re
import string

_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
_COLOURS = ["Black", "White", "Silver", "Red", "Blue", "Pink", "Green"]
_EDITIONS = ["Plus", "Pro", "Max", "Mini", "Lite", "II", "Sport", "Active", "Neo"]
_UNITS = ["GB", "W", "mm", "Inch", "Port", "Pack", "MP", "Channel", "Cup"]
_SALES_TALK = ["New", "Sale", "Free Delivery", "Best Price", "Genuine", "Online", "Original"]


def _word(draw):
    return "".join(draw.choices(_SYLLABLES, k=draw.randint(2, 4))).title()


def _letters(draw, fewest, most):
    return "".join(draw.choices(string.ascii_uppercase, k=draw.randint(fewest, most)))


def _some(draw, words, share):
    return [word for word in words if draw.random() < share]


def _accessory(draw, brands, model):
    name = f"{draw.choice(brands)} {draw.choice(['Case', 'Battery', 'Filter', 'Wall Mount'])}"
    return [f"{name} for {model}", f"{name} for {model} {draw.choice(_COLOURS)}"]


def coded(families, seed):
    """Electronics. The two shops describe a product differently, and mostly give its model code."""
    draw = random.Random(seed)
    brands = [_word(draw) for _ in range(40)]
    kinds = [[_word(draw) for _ in range(14)] for _ in range(60)]
    # A standard such as 1080p looks like a model code, and many products of one kind have it.
    for kind in kinds[::2]:
        kind[2:5] = [f"{draw.randint(100, 2000)}{_letters(draw, 1, 2)}"] * 3
    common = [_word(draw) for _ in range(40)]
    products = []
    for _ in range(families):
        brand, kind = brands[int(draw.random() ** 2 * 40)], draw.choice(kinds)
        series, line = _letters(draw, 0, 3), _letters(draw, 0, 2)
        ending, unit = _letters(draw, 0, 2), draw.choice(_UNITS)
        words = [*draw.sample(kind[2:], draw.randint(1, 3)), *draw.sample(common, 1), *kind[:2]]
        digits = draw.randint(2, 4) if series + line else draw.randint(5, 7)
        for number in draw.sample(range(10 ** (digits - 1), 10**digits), draw.randint(1, 3)):
            size = f"{draw.choice([2, 4, 5, 8, 10, 12, 16, 32, 46, 120])} {unit}"
            described = [*_some(draw, [_word(draw)], 0.3), *_some(draw, [size], 0.6), *words]
            colours = draw.sample(_COLOURS, draw.choice([1, 1, 1, 2, 3]))
            for colour in colours:
                suffix = colour[0] + colour[2].upper() if len(colours) > 1 else ""
                code = [series, f"{line}{number}{ending}", suffix]
                ours = [brand, *_some(draw, [*described, colour], 0.8), "-", "".join(code)]
                theirs = [*_some(draw, described, 0.65), *draw.sample(kind, draw.randint(0, 2))]
                theirs = [brand, *theirs, *_some(draw, [colour], 0.7 if suffix else 0.2)]
                if draw.random() < 0.82:
                    parts = code[: 2 if draw.random() < 0.3 else 3]
                    parts += _some(draw, [_letters(draw, 1, 3)], 0.08)
                    written = draw.choice(["", "-", "-", " "]).join(filter(None, parts))
                    theirs.insert(draw.choice([1, 1, 2, len(theirs)]), written)
                theirs += _some(draw, [f"- {draw.randrange(10**4)}B{draw.randrange(999):03}"], 0.15)
                theirs = theirs if draw.random() < 0.94 else [brand, *kind[:2]]
                ours = ours if draw.random() < 0.93 else ours[:-2]
                products.append([" ".join(dict.fromkeys(title)) for title in (ours, theirs)])
        products += _some(draw, [_accessory(draw, brands, f"{brand} {''.join(code)}")], 0.1)
    return products


def named(families, seed):
    """Gadgets with no model code, whose variants differ in a number, an edition or a size."""
    draw = random.Random(seed)
    brands, extras = ([_word(draw) for _ in range(size)] for size in (25, 30))
    products = []
    for _ in range(families):
        name = f"{draw.choice(brands)} {_word(draw)} {_letters(draw, 0, 1)}"
        sizes = draw.choice([[""], ["64GB", "128GB"], ["32GB"], ["1.5 l", "2 l"], ["40mm", "44mm"]])
        colours = draw.choice([[""], [""], draw.sample(_COLOURS, 2)])
        noun = draw.choice(["", *extras[:3]])
        for number in draw.sample(range(2, 15), draw.randint(1, 2)):
            for edition in ["", *draw.sample(_EDITIONS, draw.randint(0, 2))]:
                for size, colour in ((s, c) for s in sizes for c in colours):
                    model = f"{name}{number} {edition}"
                    said = [size, colour or draw.choice(["", *_COLOURS]), noun]
                    said = [*_some(draw, said, 0.93), *draw.sample(extras, draw.randint(0, 3))]
                    draw.shuffle(said)
                    theirs = model.split(" ", 1)[1] if draw.random() < 0.15 else model
                    titles = [model, size, colour, noun], [theirs, *said]
                    products.append([" ".join(" ".join(title).split()) for title in titles])
            products += _some(draw, [_accessory(draw, brands, f"{name}{number}")], 0.2)
    return products


def reworded(title, draw):
    """The title with up to a few of the changes that shops make."""
    if draw.random() < 0.3:
        title = " ".join(reversed(re.split(" - |, ", title, maxsplit=1)))
    if draw.random() < 0.5:
        title = re.sub(r"(\d) (?=[a-zA-Z]{1,2}\b)", r"\1", title).replace("&", "and")
    words = re.sub(r" - |[,()]", " ", title).split() or [title]
    place = draw.randrange(len(words))
    word, change = words[place], draw.random()
    if change < 0.2 and len(words) > 3:
        del words[place]
    elif change < 0.32 and len(word) > 4 and word.isalpha():
        cut = draw.randrange(1, len(word) - 1)
        words[place] = word[:cut] + draw.choice(["", word[cut] * 2, "e"]) + word[cut + 1 :]
    elif change < 0.37 and len(word) > 6 and word.isalpha():
        words[place] = word[:4] + "."
    elif change < 0.42:
        words[place : place + 2] = ["".join(words[place : place + 2])]
    elif change < 0.55:
        words.append(words.pop(place))
    if draw.random() < 0.3 and not re.search(r"\d", title):
        words.append(f"{draw.choice([6, 12, 100, 250, 500])} {draw.choice(['g', 'ml', 'oz'])}")
    if draw.random() < 0.25:
        words.insert(draw.choice([0, len(words)]), draw.choice(_SALES_TALK))
    return draw.choice([str, str.lower, str.upper])(" ".join(words))
