"""The dozen kinds of form in the demo, and their wording."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    slug: str
    title: str
    colour: str
    party: str
    """Who fills it in."""
    labels: tuple[str, ...]
    columns: tuple[str, ...]
    question: str
    options: tuple[str, ...]


def _kind(
    slug: str, title: str, colour: str, party: str, labels: str, columns: str, choice: str
) -> Kind:
    question, options = choice.split(": ")
    lists = (tuple(text.split(", ")) for text in (labels, columns, options))
    return Kind(slug, title, colour, party, next(lists), next(lists), question, next(lists))


PERSONAL = (
    "Family name", "Given name", "Date of birth", "Street address", "Town or city", "Postal code",
    "Telephone", "Email", "Country", "Reference",
)  # fmt: skip

KINDS = (
    _kind(
        "expense", "Travel Expense Claim", "#1F4E79", "Claimant",
        "Cost centre, Destination, Departure, Return, Purpose of trip, Advance paid, Currency",
        "Date, Description, Receipt, Amount", "Travel by: Rail, Air, Own car, Taxi, Coach, Ferry",
    ),
    _kind(
        "patient", "New Patient Registration", "#1B6B5A", "Patient",
        "Insurer, Policy number, Next of kin, Allergies, Last visit, Blood group, Language",
        "Medicine, Dose, Since, Reason", "History of: Asthma, Diabetes, Surgery, Migraine, None",
    ),
    _kind(
        "purchase", "Purchase Order", "#5B3A8C", "Buyer",
        "Supplier, Deliver to, Needed by, Payment terms, Budget code, Quote number, Total",
        "Item, Quantity, Unit price, Line total", "Shipping: Standard, Express, Freight, Collect",
    ),
    _kind(
        "permit", "Building Permit Application", "#8A4B08", "Applicant",
        "Site address, Parcel number, Floor area, Storeys, Contractor, Start date, Cost of works",
        "Drawing, Scale, Revision, Date", "Type of work: New build, Extension, Repair, Demolition",
    ),
    _kind(
        "rental", "Tenancy Application", "#7A1F3D", "Tenant",
        "Property, Move-in date, Monthly rent, Employer, Income, Occupants, Present landlord",
        "Past address, From, To, Rent", "Household has: Children, Pets, Vehicle, Guarantor",
    ),
    _kind(
        "timesheet", "Weekly Timesheet", "#33475B", "Employee",
        "Department, Week ending, Supervisor, Staff number, Hourly rate, Overtime, Total hours",
        "Day, Project, Start, Finish", "Leave taken: Annual, Sick, Training, Unpaid, None",
    ),
    _kind(
        "claim", "Motor Insurance Claim", "#0F5E7A", "Policyholder",
        "Policy number, Registration, Make and model, Date of loss, Location, Witness, Estimate",
        "Damaged part, Repairer, Hours, Cost", "Conditions: Dry, Wet, Ice, Fog, Dark, Roadworks",
    ),
    _kind(
        "school", "School Enrolment Form", "#2E6B1F", "Parent or guardian",
        "Pupil's name, Year group, Last school, Start term, Home language, Doctor, Siblings",
        "Contact, Relation, Telephone, Order", "Consent to: Trips, Photos, First aid, Internet",
    ),
    _kind(
        "customs", "Customs Declaration", "#3D3D3D", "Declarant",
        "Consignee, Origin, Port of entry, Carrier, Gross weight, Packages, Invoice value",
        "Goods, Tariff code, Weight, Value", "Category: Sale, Gift, Sample, Return, Documents",
    ),
    _kind(
        "grant", "Small Grant Application", "#6B5B00", "Project lead",
        "Organisation, Project title, Sum requested, Start date, End date, Partners, Bank account",
        "Activity, Month, Own funds, Grant", "Theme: Arts, Sport, Youth, Heritage, Nature, Health",
    ),
    _kind(
        "inspection", "Equipment Inspection Record", "#9C2F1B", "Inspector",
        "Asset number, Location, Manufacturer, Serial number, Last service, Next due, Hours run",
        "Check, Reading, Limit, Result", "Outcome: Passed, Advisory, Repair, Withdrawn",
    ),
    _kind(
        "account", "Account Opening Form", "#243B8A", "Account holder",
        "Tax number, Occupation, Nationality, Document number, Expiry date, Branch, First deposit",
        "Signatory, Role, Limit, From", "Services: Debit card, Online, Overdraft, Statements",
    ),
)  # fmt: skip
