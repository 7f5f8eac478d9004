"""Reads a folder of pages with Ray Data, and writes a line of JSON for each in another folder.

Each actor runs rapidocr's Paddle engine on oar.
"""

import argparse
import io
from pathlib import Path
from typing import Any

import oar.paddle
import ray
from PIL import Image


class Reader:
    def __init__(self, args: argparse.Namespace) -> None:
        oar.paddle.install()
        from rapidocr import EngineType, ModelType, OCRVersion, RapidOCR

        params = {
            "Global.use_cls": False,
            "Global.log_level": "error",
            "EngineConfig.paddle.cpu_math_library_num_threads": 1,
            "Rec.rec_img_shape": [3, args.line_height, 320],
            "Rec.rec_keys_path": str(args.dictionary),
        }
        for stage, model in ("Det", args.detector), ("Rec", args.recognizer):
            params[f"{stage}.engine_type"] = EngineType.PADDLE
            params[f"{stage}.ocr_version"] = OCRVersion.PPOCRV4
            params[f"{stage}.model_type"] = ModelType.MOBILE
            params[f"{stage}.model_dir"] = str(model)
        self.ocr = RapidOCR(params=params)

    def __call__(self, file: dict[str, Any]) -> dict[str, str]:
        """A page that cannot be read gets an error, and the others go on."""
        page = {"path": file["path"], "text": "", "error": ""}
        try:
            image = Image.open(io.BytesIO(file["bytes"])).convert("RGB")
            page["text"] = "\n".join(self.ocr(image).txts or ())
        except (OSError, oar.Error) as error:
            page["error"] = str(error)
        return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "pages", "results", "detector", "recognizer", "dictionary":
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--line_height", type=int, default=48, help="32 before PP-OCRv3")
    args = parser.parse_args()

    ray.init(log_to_driver=False)
    files = ray.data.read_binary_files(
        str(args.pages), include_paths=True, file_extensions=["png", "jpg", "jpeg"]
    )
    # One CPU is left for reading the files.
    actors = ray.data.ActorPoolStrategy(max_size=max(1, int(ray.cluster_resources()["CPU"]) - 1))
    pages = files.map(Reader, fn_constructor_args=[args], compute=actors)
    pages.write_json(str(args.results), force_ascii=False)


if __name__ == "__main__":
    main()
