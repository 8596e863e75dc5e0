"""A small synthetic catalogue. The brands are real, and the products are made up."""

import random

import polars as pl

# Each category's share, then the parts of its titles. A title takes one choice from each part.
_CATEGORIES: dict[str, tuple[int, list[str]]] = {
    "Laptops": (
        5,
        [
            "Lenovo ThinkPad|Lenovo IdeaPad|Lenovo Yoga|Lenovo|Dell Inspiron|HP Pavilion|Apple"
            " MacBook|Asus ZenBook|Samsung Galaxy Book",
            '13.3"|14 inch|15.6"|16 inch|',
            "Core i5|Core i7|Ryzen 5|Ryzen 7|",
            "8GB RAM|16 GB RAM|256GB SSD|512GB SSD|",
            "Laptop|Notebook|Gaming Laptop|Ultrabook|Silver|",
        ],
    ),
    "Phones": (
        5,
        [
            "Samsung Galaxy|Samsung|Apple iPhone|Google Pixel|Motorola Moto|Nokia|Xiaomi Redmi"
            "|OnePlus|Sony Xperia|Lenovo",
            "64GB|128 GB|256GB|",
            "4G|4G LTE|5G|Dual SIM",
            "No Contract|No Contract|Unlocked|SIM Free|Prepaid|",
            "Smartphone|Phone|Mobile Phone|Black|",
        ],
    ),
    "Tablets": (
        2,
        [
            "Apple iPad|Samsung Galaxy Tab|Amazon Fire|Huawei MatePad|Xiaomi Pad",
            '8"|10.1 inch|11 inch|',
            "32GB|64GB|128 GB|",
            "Wi-Fi|Wi-Fi + 4G|with Stylus|",
            "Tablet|Kids Tablet|Grey|",
        ],
    ),
    "Televisions": (
        3,
        [
            "Samsung|LG|Sony Bravia|Philips|Hisense|TCL",
            '32"|43 inch|55"|65 inch',
            "4K Ultra HD|Full HD|OLED|QLED|",
            "Smart TV|TV|Television|HDR|Black",
        ],
    ),
    "Headphones": (
        3,
        [
            "Sony|Bose|JBL|Sennheiser|Apple|Samsung|Philips",
            "Wireless|Bluetooth|Wired|Sports|",
            "Noise Cancelling|Over-Ear|In-Ear|",
            "Headphones|Earbuds|Headset|Black",
        ],
    ),
    "Cameras": (
        2,
        [
            "Canon EOS|Nikon|Sony Alpha|Fujifilm|Panasonic Lumix",
            "20MP|24.2 MP|4K|",
            "Mirrorless|Compact|DSLR|",
            "Camera|Digital Camera|Body Only|with 18-55mm Lens|Black",
        ],
    ),
    "Accessories": (
        3,
        [
            "Anker|Belkin|Spigen|Logitech|",
            "Leather|Slim|Wireless|USB-C|Black|",
            "Case|Sleeve|Charger|Stand|Cable",
            "for iPhone|for Samsung Galaxy|for iPad|for 14 inch Laptop|2 Pack|",
        ],
    ),
    "Coffee Machines": (
        2,
        [
            "De'Longhi|Philips|Krups|Bosch|Breville",
            "Bean to Cup|Espresso|Filter|Capsule|",
            "Coffee Machine|Coffee Maker|Café Barista",
            "with Milk Frother|1.8L|Silver|Black|",
        ],
    ),
    "Shoes": (
        3,
        [
            "Nike|Adidas|Puma|Asics|New Balance",
            "Men's|Women's|Kids|",
            "Running|Trail|Leather|Sports|",
            "Shoes|Trainers|Sneakers|Boots",
            "Black|White|Red|Size 9|",
        ],
    ),
}
# Real catalogues are not tidy, and figures of exactly 1 would show nothing.
_MISFILED_SHARE = 0.02
_FOREIGN_TITLES = ("Helium party balloons", "Oak garden bench", "Green tea, 50 bags")


def catalogue(products: int = 2_000, seed: int = 0) -> pl.DataFrame:
    """Columns `id`, `title` and `category`."""
    chance = random.Random(seed)
    names = list(_CATEGORIES)
    rows = []
    for number, name in enumerate(
        chance.choices(names, [share for share, _ in _CATEGORIES.values()], k=products), 1
    ):
        brand, *rest = (chance.choice(part.split("|")) for part in _CATEGORIES[name][1])
        code = f"{chance.choice('ACEMSTXZ')}{chance.randrange(10, 100) * 10}"
        title = " ".join(filter(None, [brand, code if chance.random() < 0.6 else "", *rest]))
        filed = chance.choice(names) if chance.random() < _MISFILED_SHARE else name
        rows.append((f"p{number}", title, filed))
    return pl.DataFrame(rows, dict.fromkeys(["id", "title", "category"], pl.String), orient="row")


def offers(count: int = 200) -> pl.DataFrame:
    """Columns `id` and `title`. The first few are of kinds that the catalogue lacks."""
    titles = [*_FOREIGN_TITLES, *catalogue(count - len(_FOREIGN_TITLES), seed=1)["title"]]
    return pl.DataFrame({"id": [f"o{number + 1}" for number in range(count)], "title": titles})
