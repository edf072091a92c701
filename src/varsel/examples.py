"""Simulated example data, for which the true models are known."""

import numpy as np
import pandas as pd

from varsel.errors import unknown


def example(name: str = "homes") -> pd.DataFrame:
    """A simulated table to try things on.

    Parameters
    ----------
    name
        "homes" is 500 listings, with a numeric response `price`, a yes/no response `sold`, and a
        count `visits` made in `days`. "shop" is 200 weeks of `sales`, for forecasting. "patients"
        is 600 people who were followed for some `days`, until they `died` or were lost.
    """
    tables = {"homes": _homes, "shop": _shop, "patients": _patients}
    if name not in tables:
        raise unknown("example", name, tables)
    # RandomState, unlike Generator, gives the same numbers in every version of NumPy.
    return tables[name](np.random.RandomState(1))


def _homes(random: np.random.RandomState, n: int = 500) -> pd.DataFrame:
    district = random.choice(["Centre", "Harbour", "Hills", "Suburb"], n, p=[0.2, 0.2, 0.2, 0.4])
    condition = random.choice(["fair", "good", "renovated"], n, p=[0.3, 0.5, 0.2])
    area = random.lognormal(4.4, 0.3, n).round()
    bedrooms = (area / 32 + random.normal(0, 0.5, n)).round().clip(1)
    age = random.gamma(3, 12, n).round()
    station_km = (random.gamma(2, 0.4, n) + 0.6 * (district == "Suburb")).round(2)
    school_rating = (random.normal(6, 1.2, n) + (district == "Hills")).clip(1, 10).round(1)
    balcony = random.rand(n) < 0.45
    photos = 3 + random.poisson(9, n)
    days = random.randint(14, 91, n)

    renovated, harbour = condition == "renovated", district == "Harbour"
    place = 55 * (district == "Centre") + 35 * harbour + 20 * (district == "Hills")
    state = 28 * renovated + 12 * (condition == "good")
    value = 90 + 2.6 * area - 0.5 * age - 16 * station_km + 4 * school_rating + place + state
    log_odds = 0.9 - 1.1 * station_km + 1.2 * renovated + 0.9 * balcony
    daily_visits = np.exp(-2.6 + 0.06 * photos - 0.3 * station_km + 0.4 * harbour)

    homes = pd.DataFrame(
        {
            "listing_id": np.arange(1001, 1001 + n),
            "listed": np.datetime64("2024-01-01") + np.sort(random.randint(0, 366, n)),
            "district": district,
            "area": area.astype(int),
            "bedrooms": bedrooms.astype(int),
            "bathrooms": (bedrooms / 2 + random.normal(0, 0.4, n)).round().clip(1).astype(int),
            "age": age.astype(int),
            "condition": condition,
            "parking": random.choice(["None", "Street", "Garage"], n),
            "balcony": np.where(balcony, "yes", "no"),
            "station_km": station_km,
            "school_rating": school_rating,
            "noise_db": (58 - 4 * station_km + random.normal(0, 4, n)).round(1),
            "photos": photos,
            "days": days,
            "visits": random.poisson(daily_visits * days),
            "sold": np.where(random.logistic(size=n) < log_odds, "yes", "no"),
            "price": (value + random.normal(0, 30, n)).round(1),
        }
    )
    for column, count in {"school_rating": 7, "noise_db": 5}.items():
        homes.loc[random.choice(n, count, replace=False), column] = np.nan
    return homes


def _shop(random: np.random.RandomState, n: int = 200) -> pd.DataFrame:
    def drifting(mean: float, spread: float) -> np.ndarray:
        shocks = random.normal(0, spread, n)
        return (mean + np.convolve(shocks, 0.7 ** np.arange(n))[:n]).round(1)

    season = np.cos(2 * np.pi * np.arange(n) / 52)
    shop = pd.DataFrame(
        {
            "week": pd.date_range("2021-01-04", periods=n, freq="7D"),
            "advertising": drifting(20, 3),
            "web_visits": drifting(300, 25),
            "discount": random.choice([0, 5, 10], n),
            "rival_price": drifting(50, 1.5),
            "temperature": (drifting(11, 2) - 8 * season).round(1),
            "rainfall": random.gamma(2, 8, n).round(1),
        }
    )
    push = 12 + 1.5 * shop["advertising"] + 0.12 * shop["web_visits"] + random.normal(0, 6, n)
    sales = [156.0]
    for week in range(n - 1):
        sales.append(0.5 * sales[-1] + push[week])
    return shop.assign(sales=np.round(sales, 1))


def _patients(random: np.random.RandomState, n: int = 600) -> pd.DataFrame:
    hospital = random.choice(["City", "County", "University"], n)
    stage = random.choice(["I", "II", "III"], n, p=[0.4, 0.35, 0.25])
    age = random.normal(64, 10, n).round()
    treated, smoker = random.rand(n) < 0.5, random.rand(n) < 0.3
    albumin = (random.normal(40, 4, n) - 2 * (stage == "III")).round(1)
    log_hazard = 0.035 * (age - 64) - 0.07 * (albumin - 40) - 0.5 * treated
    log_hazard += 0.5 * (stage == "II") + 1.1 * (stage == "III")
    followed = random.uniform(300, 2200, n)
    life = 1500 * random.exponential(np.exp(-log_hazard)) ** (1 / 1.2)
    return pd.DataFrame(
        {
            "patient_id": np.arange(5001, 5001 + n),
            "hospital": hospital,
            "age": age.astype(int),
            "sex": random.choice(["female", "male"], n),
            "stage": stage,
            "treatment": np.where(treated, "new", "control"),
            "smoker": np.where(smoker, "yes", "no"),
            "bmi": random.lognormal(3.26, 0.15, n).round(1),
            "albumin": albumin,
            "haemoglobin": (135 + 1.5 * (albumin - 40) + random.normal(0, 11, n)).round(),
            "systolic": (100 + 0.5 * age + random.normal(0, 14, n)).round(),
            "days": np.ceil(np.minimum(life, followed)).astype(int),
            "died": (life < followed).astype(int),
        }
    ).astype({"haemoglobin": int, "systolic": int})
