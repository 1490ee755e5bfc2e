from .service.app import create_app as create_app
