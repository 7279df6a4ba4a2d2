"""Sort messages by topic. Text needs no preparing, with or without spaces between its words."""

from sklearn.pipeline import make_pipeline

from maxmargin import LinearSVC, TableEncoder, plot

MESSAGES = {
    "I was charged twice for one order": "billing",
    "Please refund the extra charge": "billing",
    "The invoice shows the wrong price": "billing",
    "When will my refund reach my card?": "billing",
    "请给我退款": "billing",
    "发票上的价格不对": "billing",
    "My parcel has not arrived": "delivery",
    "The courier left the parcel at the wrong door": "delivery",
    "Can I track my delivery?": "delivery",
    "The box arrived late and wet": "delivery",
    "我的包裹还没有到": "delivery",
    "快递送错了地址": "delivery",
}

model = make_pipeline(TableEncoder(text=["message"]), LinearSVC())
model.fit({"message": list(MESSAGES)}, list(MESSAGES.values()))

new = ["Where is my parcel?", "I want a refund", "包裹在哪里"]
for message, topic in zip(new, model.predict({"message": new}), strict=True):
    print(f"{topic}: {message}")
plot.weights(model, top=12).figure.savefig("text_classification.png")
